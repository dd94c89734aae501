/* A device that fills after a module's load. The bare runtime has all the module's kernels by then. */
#include <dlfcn.h>

#include "huge.h"

static void leave_room(int megabytes) {
  simgpu_counters all;
  void (*read_counters)(simgpu_counters *) = dlsym(RTLD_DEFAULT, "simgpu_read_counters");
  read_counters(&all);
  char limit[32];
  snprintf(limit, sizeof limit, "%ld", (long)(all.code_live_bytes >> 20) + 1 + megabytes);
  setenv("SIMGPU_CODE_MB", limit, true);
}

static hipModule_t load_and_fill(void) {
  start_counting();
  hipModule_t module = load_huge();
  leave_room(0);
  return module;
}

TEST(slices_go_on_when_the_device_is_full, "passes bare") {
  run_kernels(load_and_fill(), 1, 100);
  CHECK_OK(hipGetLastError());
}

static hipModule_t shared_module;
static void look_up_own_kernels(int thread) {
  for (int number = 1; number <= 12; number++) numbered(shared_module, 12 * thread + number);
  CHECK_OK(hipGetLastError());
}

TEST(threads_share_the_reserve, "passes bare") {
  shared_module = load_and_fill();
  run_threads(8, look_up_own_kernels);
  run_kernels(shared_module, 1, 96);
}

TEST(a_working_set_that_does_not_fit_leaves_the_reserve_to_slices) {
  start_counting();
  hipModule_t module = load_huge();
  run_kernels(module, 1, 60);
  CHECK_OK(hipModuleUnload(module));
  CHECK_EQ(live_code(), 0);
  module = load_huge();
  leave_room(0);
  run_kernels(module, 1, 1);
  run_kernels(module, 81, 180);
  CHECK_OK(hipGetLastError());
}

TEST(a_kernel_with_a_variable_may_use_the_reserve, "passes bare") {
  start_counting();
  hipModule_t module = load_path(KERNEL_PATH("big_with_state.hsaco"));
  leave_room(0);
  CHECK_EQ(run(function_of(module, "read_counter")), COUNTER_START);
  CHECK_OK(hipGetLastError());
}

TEST(the_whole_is_tried_again_only_after_an_unload) {
  hipModule_t module = load_and_fill();
  run_kernels(module, 1, MOST_SLICES + 1);
  leave_room(100);
  run_kernels(module, 10, 20);
  CHECK(counters().code_live_bytes < RESERVE_BYTES + 20 * KERNEL_BYTES);
  CHECK_OK(hipModuleUnload(load(read_kernel("a.hsaco"))));
  run_kernels(module, 30, 30);
  CHECK(counters().code_live_bytes > KERNELS * 60000);
}

static hipError_t leave_error(hipError_t error) {
  if (error == hipErrorInvalidValue) return hipGetDevice(NULL);
  return error == hipErrorInvalidDevice ? hipSetDevice(-1) : hipEventQuery(NULL);
}

static void check_error_stays(hipModule_t module, hipError_t pending) {
  CHECK_EQ(leave_error(pending), pending);
  for (int number = 1; number <= 60; number++) numbered(module, number);
  CHECK_EQ(hipGetLastError(), pending);
  run_kernels(module, 1, 60);
}

TEST(an_invalid_value_stays_pending, "hip 7+", "passes bare", "HIPSHIM_STICKY=off") {
  check_error_stays(load_and_fill(), hipErrorInvalidValue);
}

TEST(an_invalid_device_stays_pending, "hip 7+", "passes bare", "HIPSHIM_STICKY=off") {
  check_error_stays(load_and_fill(), hipErrorInvalidDevice);
}

TEST(an_error_that_cannot_be_made_again_stays_pending, "hip 7+", "passes bare", "HIPSHIM_STICKY=off",
     "SIMGPU_MEMORY_MB=200") {
  check_error_stays(load_and_fill(), hipErrorInvalidHandle);
}

TEST(such_an_error_does_not_lift_the_limit_on_slices_where_there_is_room, "hip 7+", "HIPSHIM_STICKY=off") {
  start_counting();
  check_error_stays(load_huge(), hipErrorInvalidHandle);
  CHECK_EQ(counters().code_live, MOST_SLICES + 1);
}

TEST(spending_the_reserve_leaves_a_capture_alone, "hip 6+", "passes bare") {
  int *out;
  hipStream_t stream;
  hipGraph_t graph;
  CHECK_OK(hipMalloc((void **)&out, sizeof *out));
  CHECK_OK(hipStreamCreate(&stream));
  hipModule_t module = load_and_fill();
  CHECK_OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  for (int number = 1; number <= 40; number++) launch(numbered(module, number), out, stream);
  CHECK_OK(hipStreamEndCapture(stream, &graph));
  replay(graph, stream);
  CHECK_EQ(read_device_int(out), 40);
}

TEST(a_load_on_a_full_device_fails_at_once, "passes bare", "HIPSHIM_LOG=off") {
  hipModule_t module;
  start_counting();
  leave_room(2);
  CHECK_FAILS(hipModuleLoad(&module, KERNEL_PATH("huge.hsaco")));
  CHECK_EQ(live_code(), 0);
}

TEST(a_lookup_that_needs_more_than_the_reserve_fails_until_there_is_room) {
  hipModule_t module = load_and_fill();
  hipFunction_t function;
  run_kernels(module, 1, 100);
  char name[32];
  for (int number = 101; sprintf(name, "kernel_%d", number), !hipModuleGetFunction(&function, module, name);)
    CHECK(++number < KERNELS);
  CHECK(hipGetLastError() != hipSuccess);
  CHECK_MESSAGE("warn[lazy-load-failed]");
  CHECK_MESSAGE("warn[out-of-modules]");
  leave_room(1);
  function_of(module, name);
}

TEST(the_reserve_is_what_was_spared_up_to_8_mib) {
  start_counting();
  hipModule_t small = load_path(KERNEL_PATH("big_with_state.hsaco"));
  const uint64_t spared = counters().code_live_bytes;
  CHECK(spared > 2 << 20 && spared < read_kernel("big_with_state.hsaco").size);
  hipModule_t large = load_huge();
  CHECK(counters().code_live_bytes <= RESERVE_BYTES && counters().code_live_bytes > RESERVE_BYTES - 4096);
  CHECK(hipModuleUnload(large) == hipSuccess && hipModuleUnload(small) == hipSuccess);
  CHECK_EQ(live_code(), 0);
}

TEST(there_is_no_reserve_under_kernels, "HIPSHIM_LAZY=kernels") {
  start_counting();
  load_huge();
  CHECK_EQ(real_loads(), 0);
}
