/* Many threads load, look up, launch and unload a few contents, on both devices. */
#include "common.h"

enum { THREADS = 32, ROUNDS = 120, CONTENTS = 6, HELD = 2 };

static image contents[CONTENTS], with_state;
static int device_count;

static hipModule_t load_somehow(int content, unsigned way) {
  char path[16];
  snprintf(path, sizeof path, "%d", content);
  return way % 2 ? load(contents[content]) : load_path(path);
}

static void use_private_state(int mark) {
  hipModule_t module = load(with_state);
  hipDeviceptr_t counter;
  size_t size;
  CHECK_OK(hipModuleGetGlobal(&counter, &size, module, "counter"));
  CHECK_EQ(read_device_int(counter), COUNTER_START);
  write_device_int(counter, mark);
  CHECK_EQ(read_device_int(counter), mark);
  CHECK_OK(hipModuleUnload(module));
}

static void churn(int thread) {
  unsigned seed = thread;
  hipModule_t held[HELD] = {0};
  CHECK_OK(hipSetDevice(thread % device_count));
  for (int round = 0; round < ROUNDS; round++) {
    context("thread %d, round %d", thread, round);
    int content = rand_r(&seed) % CONTENTS;
    hipModule_t module = load_somehow(content, rand_r(&seed));
    hipFunction_t function;
    CHECK_EQ(hipModuleGetFunction(&function, module, "absent"), hipErrorNotFound);
    if (rand_r(&seed) % 4) function = function_of(module, "answer");
    if (rand_r(&seed) % 4 == 0) CHECK_EQ(answer_of(module), content + 1);
    if (rand_r(&seed) % 16 == 0) use_private_state(-thread);

    /* Half the threads hold nothing, so that last unloads meet first loads. */
    hipModule_t leaving = module;
    if (thread % 4 < 2 && round % 8 == 0) {
      leaving = held[round / 8 % HELD];
      held[round / 8 % HELD] = module;
    }
    if (leaving) CHECK_OK(hipModuleUnload(leaving));
  }
  for (int i = 0; i < HELD; i++)
    if (held[i]) CHECK_OK(hipModuleUnload(held[i]));
}

static hipshim_stats churn_on_all_threads(void) {
  for (int i = 0; i < CONTENTS; i++) {
    char path[16];
    snprintf(path, sizeof path, "%d", i);
    contents[i] = answering(i + 1);
    write_file(path, contents[i].bytes, contents[i].size);
  }
  with_state = read_kernel("variable.hsaco");
  CHECK_OK(hipGetDeviceCount(&device_count));
  start_counting();
  run_threads(THREADS, churn);

  hipshim_stats stats = stats_now();
  CHECK(stats.loads >= THREADS * ROUNDS && stats.shared_loads > 0);
  CHECK_EQ(stats.unloads, stats.loads);
  CHECK_EQ(stats.live_handles, 0);
  CHECK_EQ(stats.deferred_modules, 0);
  CHECK_EQ(real_loads(), stats.real_loads);
  CHECK_EQ(live_code(), stats.kept_modules);
  return stats;
}

TEST(many_threads_leave_nothing_on_the_device) { CHECK_EQ(churn_on_all_threads().live_modules, 0); }

TEST(many_threads_revive_and_evict_kept_code, "HIPSHIM_KEEP=12K") {
  hipshim_stats stats = churn_on_all_threads();
  CHECK(stats.evictions > 0 && stats.kept_modules > 0 && stats.kept_bytes <= 12 << 10);
}

TEST(many_threads_load_lazy_modules, "HIPSHIM_LAZY=on") { CHECK_EQ(churn_on_all_threads().live_modules, 0); }

TEST(many_threads_with_every_setting_on, "HIPSHIM_LAZY=on", "HIPSHIM_KEEP=12K", "HIPSHIM_FALLBACK=on",
     "HIPSHIM_LOG=debug", "HIPSHIM_LOG_FILE=log", "HIPSHIM_REPORT=/dev/null", "HIPSHIM_DUMP=dump") {
  CHECK(churn_on_all_threads().evictions > 0);
}
