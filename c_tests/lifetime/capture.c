/* A module that is unloaded while any stream captures stays until no capture is open, and for as long as a
 * graph holds one of its kernels. */
#include <dlfcn.h>

#include "harness.h"

static hipStream_t stream;
static hipGraph_t graph;

static hipStream_t begin_capture(hipStreamCaptureMode mode) {
  hipStream_t capturing;
  CHECK_OK(hipStreamCreate(&capturing));
  CHECK_OK(hipStreamBeginCapture(capturing, mode));
  return capturing;
}

/* Whether code that is unloaded right now stays on the device. */
static bool unloads_wait(void) {
  static int serial;
  uint64_t before = counters().code_live;
  CHECK_OK(hipModuleUnload(load(answering(++serial))));
  return counters().code_live > before;
}

static bool is_capturing(hipStream_t which) {
  hipStreamCaptureStatus status;
  CHECK_OK(hipStreamIsCapturing(which, &status));
  return status != hipStreamCaptureStatusNone;
}

static int *capture_launch(hipFunction_t function) {
  int *out;
  CHECK_OK(hipMalloc((void **)&out, sizeof *out));
  stream = begin_capture(hipStreamCaptureModeGlobal);
  launch(function, out, stream);
  return out;
}

static int run_graph(const int *out) {
  replay(graph, stream);
  return read_device_int(out);
}

static void unload_inside_a_capture(const char *name, const char *kernel, int result) {
  hipModule_t module = load(read_kernel(name));
  int *out = capture_launch(function_of(module, kernel));
  CHECK_OK(hipModuleUnload(module));
  CHECK_OK(hipPeekAtLastError());
  CHECK_OK(hipStreamEndCapture(stream, &graph));
  CHECK_EQ(run_graph(out), result);
}

/* HIP 5.2 does not capture a module's launches. HIP 7 refuses the unload: see rocm7/capture.c. */
TEST(the_graph_runs_a_kernel_unloaded_during_its_capture, "hip 6+", "crashes bare on hip 6") {
  unload_inside_a_capture("a.hsaco", "answer", ANSWER_A);
  CHECK_EQ(count_messages(""), 0);
}

TEST(the_graph_runs_an_unloaded_kernel_with_state, "hip 6+", "crashes bare on hip 6") {
  unload_inside_a_capture("variable.hsaco", "next", COUNTER_START);
  CHECK_EQ(run(function_of(load(read_kernel("variable.hsaco")), "next")), COUNTER_START);
}

TEST(the_graph_survives_with_sharing_off, "hip 6+", "HIPSHIM_SHARE=off") {
  unload_inside_a_capture("a.hsaco", "answer", ANSWER_A);
}

TEST(the_graph_survives_the_later_unload_of_another_handle, "hip 6+", "crashes bare on hip 6") {
  hipModule_t other = load(read_kernel("a.hsaco"));
  hipModule_t module = load(read_kernel("a.hsaco"));
  int *out = capture_launch(function_of(module, "answer"));
  CHECK_OK(hipModuleUnload(module));
  CHECK_OK(hipStreamEndCapture(stream, &graph));
  CHECK_OK(hipModuleUnload(other));
  CHECK_EQ(run_graph(out), ANSWER_A);
}

TEST(a_module_that_a_graph_holds_stays_and_takes_new_handles, "hip 6+", "HIPSHIM_LOG=info") {
  start_counting();
  hipModule_t module = load(read_kernel("a.hsaco"));
  capture_launch(function_of(module, "answer"));
  CHECK_OK(hipModuleUnload(module));
  CHECK_OK(hipStreamEndCapture(stream, &graph));
  CHECK_EQ(count_messages("info[unload-in-capture]"), 1);

  hipFunction_t function;
  CHECK_EQ(hipModuleGetFunction(&function, module, "answer"), hipErrorNotFound);
  CHECK_EQ(hipModuleUnload(module), hipErrorNotFound);
  CHECK_EQ(hipGetLastError(), hipErrorNotFound);
  CHECK_MESSAGE("warn[double-unload]");
  for (int round = 0; round < 3; round++) {
    hipModule_t again = load(read_kernel("a.hsaco"));
    CHECK(again != module);
    CHECK_EQ(answer_of(again), ANSWER_A);
    CHECK_OK(hipModuleUnload(again));
    CHECK_EQ(live_code(), 1);
  }
  CHECK_EQ(real_loads(), 1);
}

static void unload_unused_code_on(int thread) {
  int devices;
  CHECK_OK(hipGetDeviceCount(&devices));
  CHECK_OK(hipSetDevice(thread % devices));
  hipModule_t module = load(answering(100 + thread));
  function_of(module, "answer");
  CHECK_OK(hipModuleUnload(module));
}

TEST(code_that_no_graph_holds_leaves_when_the_last_capture_ends, "hip 6+") {
  start_counting();
  hipModule_t captured = load(read_kernel("a.hsaco"));
  hipStream_t longer = begin_capture(hipStreamCaptureModeRelaxed);
  int *out = capture_launch(function_of(captured, "answer"));
  CHECK_OK(hipModuleUnload(captured));
  run_threads(4, unload_unused_code_on);
  CHECK_OK(hipStreamEndCapture(stream, &graph));
  CHECK_EQ(counters().code_live, 5);
  hipGraph_t empty;
  CHECK_OK(hipStreamEndCapture(longer, &empty));
  CHECK_OK(hipPeekAtLastError());
  CHECK_EQ(live_code(), 1);
  CHECK_EQ(run_graph(out), ANSWER_A);
}

TEST(a_module_that_is_only_held_during_a_capture_is_not_pinned) {
  stream = begin_capture(hipStreamCaptureModeGlobal);
  hipModule_t module = load(read_kernel("a.hsaco"));
  CHECK(unloads_wait());
  CHECK_OK(hipStreamEndCapture(stream, &graph));
  start_counting();
  CHECK_OK(hipModuleUnload(module));
  CHECK_EQ(live_code(), -1);
}

static void check_unloads_wait_on(int thread) {
  (void)thread;
  CHECK(unloads_wait());
}

TEST(captures_in_every_mode_count_on_every_thread) {
  const hipStreamCaptureMode modes[] = {hipStreamCaptureModeGlobal, hipStreamCaptureModeThreadLocal,
                                        hipStreamCaptureModeRelaxed};
  for (size_t i = 0; i < COUNT_OF(modes); i++) {
    context("mode %d", modes[i]);
    stream = begin_capture(modes[i]);
    CHECK(unloads_wait());
    run_threads(1, check_unloads_wait_on);
    CHECK_OK(hipStreamEndCapture(stream, &graph));
    CHECK(!unloads_wait());
  }
}

TEST(unloads_wait_until_the_last_capture_ends) {
  hipStream_t first = begin_capture(hipStreamCaptureModeRelaxed);
  hipStream_t second = begin_capture(hipStreamCaptureModeRelaxed);
  CHECK_OK(hipStreamEndCapture(first, &graph));
  CHECK(hipStreamEndCapture(first, &graph) != hipSuccess);
  CHECK_OK(hipStreamDestroy(first));
  CHECK(unloads_wait());
  CHECK_OK(hipStreamEndCapture(second, &graph));
  CHECK(!unloads_wait());
}

TEST(a_failed_begin_changes_nothing) {
  CHECK(hipStreamBeginCapture(NULL, hipStreamCaptureModeGlobal) != hipSuccess);
  CHECK(!unloads_wait());
  stream = begin_capture(hipStreamCaptureModeGlobal);
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal) != hipSuccess);
  CHECK(unloads_wait());
  CHECK_OK(hipStreamEndCapture(stream, &graph));
  CHECK(!unloads_wait());
}

TEST(a_capture_that_ends_invalidated_is_over, "hip 6+") {
  stream = begin_capture(hipStreamCaptureModeGlobal);
  void *forbidden;
  CHECK(hipMalloc(&forbidden, 4) != hipSuccess);
  CHECK(unloads_wait());
  CHECK_EQ(hipStreamEndCapture(stream, &graph), hipErrorStreamCaptureInvalidated);
  CHECK_EQ(hipGetLastError(), hipErrorStreamCaptureInvalidated);
  CHECK(!unloads_wait());
}

static void try_to_end_capture_on(int thread) {
  (void)thread;
  CHECK_EQ(hipStreamEndCapture(stream, &graph), hipErrorStreamCaptureWrongThread);
  CHECK_EQ(hipGetLastError(), hipErrorStreamCaptureWrongThread);
}

TEST(an_end_without_a_graph_pointer_ends_nothing, "hip 5", "hip 6") {
  stream = begin_capture(hipStreamCaptureModeGlobal);
  CHECK_EQ(hipStreamEndCapture(stream, NULL), hipErrorInvalidValue);
  CHECK(is_capturing(stream));
  CHECK(unloads_wait());
}

TEST(an_end_without_a_graph_pointer_ends_the_capture, "hip 7+") {
  stream = begin_capture(hipStreamCaptureModeGlobal);
  CHECK_OK(hipStreamEndCapture(stream, NULL));
  CHECK(!is_capturing(stream));
  CHECK(!unloads_wait());
}

TEST(an_end_that_is_rejected_ends_nothing) {
  stream = begin_capture(hipStreamCaptureModeGlobal);
  run_threads(1, try_to_end_capture_on);
  CHECK(is_capturing(stream));
  CHECK(unloads_wait());
  CHECK_OK(hipStreamEndCapture(stream, &graph));
  CHECK(!unloads_wait());
}

static void end_capture_on(int thread) {
  (void)thread;
  CHECK_OK(hipStreamEndCapture(stream, &graph));
}

TEST(a_relaxed_capture_may_end_on_another_thread) {
  stream = begin_capture(hipStreamCaptureModeRelaxed);
  CHECK(unloads_wait());
  run_threads(1, end_capture_on);
  CHECK(!unloads_wait());
}

TEST(destroying_the_stream_ends_its_capture) {
  stream = begin_capture(hipStreamCaptureModeRelaxed);
  CHECK(unloads_wait());
  CHECK_OK(hipStreamDestroy(stream));
  CHECK(!unloads_wait());
}

TEST(a_reset_ends_the_captures_of_its_own_device) {
  need_two_devices();
  begin_capture(hipStreamCaptureModeRelaxed);
  CHECK_OK(hipSetDevice(1));
  CHECK_OK(hipDeviceReset());
  CHECK_OK(hipSetDevice(0));
  CHECK(unloads_wait());
  CHECK_OK(hipDeviceReset());
  CHECK(!unloads_wait());
}

static void capture_own_default_stream_on(int thread) {
  (void)thread;
  hipGraph_t own;
  CHECK_OK(hipStreamBeginCapture(hipStreamPerThread, hipStreamCaptureModeRelaxed));
  CHECK_OK(hipStreamEndCapture(hipStreamPerThread, &own));
}

TEST(the_per_thread_stream_is_another_stream_on_each_thread) {
  CHECK_OK(hipStreamBeginCapture(hipStreamPerThread, hipStreamCaptureModeRelaxed));
  run_threads(1, capture_own_default_stream_on);
  CHECK(unloads_wait());
  CHECK_OK(hipStreamEndCapture(hipStreamPerThread, &graph));
  CHECK(!unloads_wait());
}

/* HIP 5's headers lack the functions below. */
TEST(the_spt_forms_count_and_take_null_for_the_per_thread_stream, "hip 6+") {
  __typeof__(hipStreamBeginCapture) *begin_spt = dlsym(RTLD_DEFAULT, "hipStreamBeginCapture_spt");
  __typeof__(hipStreamEndCapture) *end_spt = dlsym(RTLD_DEFAULT, "hipStreamEndCapture_spt");
  CHECK_OK(hipStreamCreate(&stream));
  CHECK_OK(begin_spt(stream, hipStreamCaptureModeGlobal));
  CHECK(unloads_wait());
  CHECK_OK(end_spt(stream, &graph));
  CHECK(!unloads_wait());

  CHECK_OK(begin_spt(NULL, hipStreamCaptureModeGlobal));
  CHECK(unloads_wait());
  CHECK_OK(hipStreamEndCapture(hipStreamPerThread, &graph));
  CHECK(!unloads_wait());

  CHECK_OK(hipStreamBeginCapture(hipStreamPerThread, hipStreamCaptureModeGlobal));
  CHECK_OK(end_spt(NULL, &graph));
  CHECK(!unloads_wait());
}

TEST(a_capture_into_an_existing_graph_counts, "hip 6+") {
  hipError_t (*begin_to_graph)(hipStream_t, hipGraph_t, const hipGraphNode_t *, const void *, size_t,
                               hipStreamCaptureMode) = dlsym(RTLD_DEFAULT, "hipStreamBeginCaptureToGraph");
  CHECK_OK(hipStreamCreate(&stream));
  CHECK_OK(hipGraphCreate(&graph, 0));
  CHECK_OK(begin_to_graph(stream, graph, NULL, NULL, 0, hipStreamCaptureModeGlobal));
  CHECK(unloads_wait());
  CHECK_OK(hipStreamEndCapture(stream, &graph));
  CHECK(!unloads_wait());
}

static void abandon_a_capture(int unused) {
  (void)unused;
  CHECK_OK(hipStreamBeginCapture(hipStreamPerThread, hipStreamCaptureModeRelaxed));
  CHECK(unloads_wait());
}

TEST(a_per_thread_capture_ends_with_its_thread) {
  run_threads(1, abandon_a_capture);
  CHECK(!unloads_wait());
}
