/* One thread holds a lock of the dynamic loader and waits for another, as a profiler's walk over the
 * libraries waits for Python's lock. Only a real load may take such a lock, as it does bare. */
#include <dlfcn.h>
#include <link.h>

#include "common.h"

static flag is_held, may_go_on;

static void hold(void) {
  raise_flag(&is_held);
  await_flag(&may_go_on);
}

static int hold_in_the_walk(struct dl_phdr_info *object, size_t size, void *unused) {
  (void)object, (void)size, (void)unused;
  hold();
  return 1;
}

static void *walk(void *unused) {
  dl_iterate_phdr(hold_in_the_walk, NULL);
  return unused;
}

static void *open_plugin(void *unused) {
  trip_at("constructor", hold);
  CHECK(dlopen(PLUGIN, RTLD_NOW));
  return unused;
}

static pthread_t start_holding(void *(*holder)(void *)) {
  pthread_t thread = start_thread(holder);
  await_flag(&is_held);
  alarm(30); /* a deadlock dies of this */
  return thread;
}

static void stop_holding(pthread_t thread) {
  raise_flag(&may_go_on);
  join_thread(thread);
}

static void make_calls_beside(void *(*holder)(void *)) {
  hipStream_t stream, destroyed;
  int *out;
  void *runtime = dlopen("libamdhip64.so", RTLD_LAZY);
  CHECK_OK(hipMalloc((void **)&out, sizeof *out));
  CHECK_OK(hipStreamCreate(&stream));
  CHECK_OK(hipStreamCreate(&destroyed));
  hipModule_t module = load(read_kernel("b.hsaco")), unloaded = load(read_kernel("a.hsaco"));
  launch(function_of(module, "answer"), out, stream);
  CHECK_OK(hipStreamSynchronize(stream));

  pthread_t thread = start_holding(holder);
  hipFunction_t function;
  CHECK_OK(hipModuleGetFunction(&function, module, "helper"));
  CHECK_OK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&out}, NULL));
  CHECK_OK(hipFuncSetCacheConfig(function, hipFuncCachePreferL1));
  CHECK_OK(hipStreamDestroy(destroyed));
  CHECK_OK(hipModuleUnload(unloaded));
  CHECK_EQ(hipModuleGetFunction(&function, module, "absent"), hipErrorNotFound);
  /* A bare dlsym waits for a constructor, but not for a walk. */
  if (holder == walk) CHECK(dlsym(runtime, "hipModuleGetFunction") && dlsym(RTLD_DEFAULT, "hipModuleUnload"));
  stop_holding(thread);
}

TEST(calls_go_on_while_a_thread_walks_the_libraries, "hip 6+", "no asan") { make_calls_beside(walk); }
TEST(calls_go_on_during_a_walk_when_the_shim_is_disabled, "hip 6+", "no asan", "HIPSHIM_DISABLE=1") {
  make_calls_beside(walk);
}
TEST(calls_go_on_during_a_walk_with_a_report_and_a_log, "hip 6+", "no asan", "HIPSHIM_REPORT=/dev/null",
     "HIPSHIM_LOG=debug") {
  make_calls_beside(walk);
}
TEST(calls_go_on_while_a_constructor_waits, "hip 6+", "no asan", "HIPSHIM_REPORT=/dev/null") {
  make_calls_beside(open_plugin);
}

static void make_the_first_call_beside(void *(*holder)(void *)) {
  hipStream_t stream;
  CHECK_OK(hipStreamCreate(&stream));
  pthread_t thread = start_holding(holder);
  CHECK_OK(hipStreamDestroy(stream));
  stop_holding(thread);
}

/* HIP 5 itself waits for the constructor. */
TEST(the_first_call_goes_on_while_a_constructor_waits, "hip 6+", "no asan") {
  make_the_first_call_beside(open_plugin);
}
TEST(the_first_call_goes_on_during_a_walk, "no asan") { make_the_first_call_beside(walk); }

TEST(a_shared_load_goes_on_during_a_walk, "no asan", "HIPSHIM_REPORT=/dev/null") {
  image code = read_kernel("a.hsaco");
  load(code);
  pthread_t thread = start_holding(walk);
  CHECK_OK(hipModuleUnload(load(code)));
  stop_holding(thread);
}
