/* On ROCm 7 a real unload during a capture fails and invalidates the capture, so the shim must make none. */
#include <dlfcn.h>

#include "rocm7.h"

static hipStream_t stream;
static hipModule_t module;
static int *out;

static void capture_a_launch_from(const char *name) {
  module = load(read_kernel(name));
  hipFunction_t function = function_of(module, "answer");
  CHECK_OK(hipHostMalloc((void **)&out, sizeof *out, hipHostMallocDefault));
  CHECK_OK(hipStreamCreate(&stream));
  CHECK_OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  launch(function, out, stream);
}

static void check_the_graph_runs(void) {
  hipGraph_t graph;
  hipGraphExec_t executable;
  CHECK_SLOTS(hipSuccess, hipSuccess);
  CHECK_OK(hipStreamEndCapture(stream, &graph));
  CHECK_OK(hipGraphInstantiate(&executable, graph, NULL, NULL, 0));
  *out = 0;
  CHECK_OK(hipGraphLaunch(executable, stream));
  CHECK_OK(hipStreamSynchronize(stream));
  CHECK_EQ(*out, ANSWER_A);
}

static void unload(int thread) {
  (void)thread;
  CHECK_OK(hipModuleUnload(module));
}

TEST(without_the_shim_an_unload_invalidates_the_capture, "LD_PRELOAD=", "no asan") {
  CHECK(!dlsym(RTLD_DEFAULT, "hipshim_version"));
  capture_a_launch_from("a.hsaco");
  CHECK_EQ(hipModuleUnload(module), hipErrorStreamCaptureUnsupported);
  hipGraph_t graph;
  CHECK_EQ(hipStreamEndCapture(stream, &graph), hipErrorStreamCaptureInvalidated);
}

TEST(an_unload_during_a_capture_succeeds_and_the_graph_runs) {
  capture_a_launch_from("a.hsaco");
  unload(0);
  check_the_graph_runs();
}

TEST(another_thread_may_unload_code_with_state) {
  capture_a_launch_from("variable.hsaco");
  run_threads(1, unload);
  check_the_graph_runs();
}

TEST(no_eviction_invalidates_a_capture, "HIPSHIM_KEEP=4K") {
  CHECK_OK(hipModuleUnload(load(answering(1))));
  capture_a_launch_from("a.hsaco");
  for (int i = 2; i < 6; i++) CHECK_OK(hipModuleUnload(load(answering(i))));
  check_the_graph_runs();
}

TEST(unloading_a_lazy_module_invalidates_no_capture, "HIPSHIM_LAZY=on") {
  capture_a_launch_from("a.hsaco");
  CHECK_OK(hipModuleUnload(load(answering(1))));
  unload(0);
  check_the_graph_runs();
}

/* With the dlsym hook off, a lookup on the runtime's handle goes past the shim. */
TEST(an_unload_that_an_unseen_capture_forbids_leaves_the_handle_good, "HIPSHIM_DLSYM=off") {
  void *runtime = dlopen("libamdhip64.so.7", RTLD_NOW | RTLD_NOLOAD);
  __typeof__(hipStreamBeginCapture) *begin_unseen = dlsym(runtime, "hipStreamBeginCapture");
  start_counting();
  hipModule_t first = load(read_kernel("a.hsaco"));
  module = load(read_kernel("a.hsaco"));
  CHECK_OK(hipModuleUnload(first));
  CHECK_OK(hipStreamCreate(&stream));
  CHECK_OK(begin_unseen(stream, hipStreamCaptureModeGlobal));
  CHECK_EQ(hipModuleUnload(module), hipErrorStreamCaptureUnsupported);
  hipGraph_t graph;
  CHECK_EQ(hipStreamEndCapture(stream, &graph), hipErrorStreamCaptureInvalidated);
  CHECK_EQ(hipGetLastError(), hipErrorStreamCaptureInvalidated);

  CHECK_EQ(answer_of(module), ANSWER_A);
  unload(0);
  CHECK_EQ(live_code(), 0);
}
