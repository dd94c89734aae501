/* Threads that load at the same moment. */
#include "harness.h"

enum { THREADS = 8 };

static image images[THREADS];
static hipModule_t modules[THREADS];
static hipError_t errors[THREADS];
static hipError_t last_errors[THREADS];

static void load_own_image(int thread) {
  errors[thread] = hipModuleLoadData(&modules[thread], images[thread].bytes);
  last_errors[thread] = hipGetLastError();
}

static void unload_own_module(int thread) { CHECK_OK(hipModuleUnload(modules[thread])); }

TEST(a_race_makes_one_real_load_for_each_content) {
  const char *names[] = {"a.hsaco", "many.hsaco", "large.hsaco"};
  for (int round = 0; round < 12; round++) {
    context("round %d", round);
    start_counting();
    for (int i = 0; i < THREADS; i++) images[i] = set_answer(read_kernel(names[round % 3]), 1 + i % 2);
    run_threads(THREADS, load_own_image);
    for (int i = 0; i < THREADS; i++) {
      CHECK_OK(errors[i]);
      CHECK_EQ(answer_of(modules[i]), 1 + i % 2);
    }
    CHECK_EQ(real_loads(), 2);
    run_threads(THREADS, unload_own_module);
    CHECK_EQ(live_code(), 0);
  }
}

TEST(a_race_never_shares_state, "passes bare") {
  for (int round = 0; round < 6; round++) {
    for (int i = 0; i < THREADS; i++)
      images[i] = read_kernel(round % 2 ? "variable.hsaco" : "large_variable.hsaco");
    run_threads(THREADS, load_own_image);
    for (int i = 0; i < THREADS; i++) CHECK_EQ(run(function_of(modules[i], "next")), COUNTER_START);
    run_threads(THREADS, unload_own_module);
  }
}

TEST(every_loser_of_a_failing_race_gets_the_error) {
  for (int i = 0; i < THREADS; i++) images[i] = read_kernel("other_arch.hsaco");
  hipError_t bare = BARE(hipModuleLoadData)(&modules[0], images[0].bytes);
  CHECK(bare != hipSuccess);
  for (int round = 0; round < 10; round++) {
    memset(modules, 0xff, sizeof modules);
    run_threads(THREADS, load_own_image);
    for (int i = 0; i < THREADS; i++) {
      CHECK_EQ(errors[i], bare);
      CHECK_EQ(last_errors[i], bare);
      CHECK(modules[i] == NULL);
    }
  }
}
