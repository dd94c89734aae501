/* The last error when the shim's own load meets a full device. On ROCm 7 no later success clears it. */
#include "rocm7.h"

static image large(int answer) { return set_answer(read_kernel("large.hsaco"), answer); }

/* Each load finds the device full of kept code. */
static void cycle_with_pending(hipError_t pending, void (*cause)(void)) {
  for (int answer = 1; answer <= 4; answer++) {
    context("cycle %d", answer);
    cause();
    hipModule_t module = load(large(answer));
    CHECK_SLOTS(pending, hipSuccess);
    CHECK_EQ(hipGetLastError(), pending);
    CHECK_EQ(answer_of(module), answer);
    CHECK_OK(hipModuleUnload(module));
    CHECK_OK(hipGetLastError());
  }
  CHECK_EQ(count_messages(""), 0);
}

static void do_nothing(void) {}

static void miss_a_kernel(void) {
  static hipModule_t module;
  if (!module) module = load(read_kernel("a.hsaco"));
  hipFunction_t function;
  CHECK_EQ(hipModuleGetFunction(&function, module, "absent"), hipErrorNotFound);
}

static void miss_a_variable(void) {
  static hipModule_t module;
  if (!module) module = load(read_kernel("a.hsaco"));
  hipDeviceptr_t address;
  size_t size;
  CHECK_EQ(hipModuleGetGlobal(&address, &size, module, "absent"), hipErrorNotFound);
}

TEST(an_eviction_leaves_no_error, "HIPSHIM_KEEP=1G", "SIMGPU_CODE_MB=5") {
  cycle_with_pending(hipSuccess, do_nothing);
}

TEST(an_eviction_leaves_an_earlier_miss_pending, "HIPSHIM_KEEP=1G", "SIMGPU_CODE_MB=5") {
  cycle_with_pending(error_left_by_a_miss(), miss_a_kernel);
}

TEST(an_eviction_leaves_a_missed_variable_pending, "HIPSHIM_KEEP=1G", "SIMGPU_CODE_MB=5") {
  cycle_with_pending(hipErrorNotFound, miss_a_variable);
}

TEST(an_eviction_leaves_any_other_error_pending, "HIPSHIM_KEEP=1G", "SIMGPU_CODE_MB=5") {
  cycle_with_pending(hipErrorFileNotFound, miss_a_cache_file);
}

TEST(a_lazy_load_that_fails_from_another_device_gives_its_own_error, "HIPSHIM_LAZY=on", "SIMGPU_CODE_MB=5") {
  need_two_devices();
  hipModule_t filling = load(large(1)), lazy = load(large(2)), failed;
  function_of(filling, "answer");
  const hipError_t of_the_load = BARE(hipModuleLoadData)(&failed, large(2).bytes);
  CHECK(hipGetLastError() != hipSuccess);
  CHECK_OK(hipSetDevice(1));
  hipFunction_t function;
  CHECK_EQ(hipModuleGetFunction(&function, lazy, "answer"), of_the_load);
  CHECK_EQ(hipGetLastError(), of_the_load);
  CHECK_MESSAGE("warn[out-of-modules]");
  CHECK_MESSAGE("warn[lazy-load-failed]");
}

TEST(a_function_count_with_a_null_result_fails_alike_from_another_device, "passes bare") {
  need_two_devices();
  hipModule_t module = load(read_kernel("a.hsaco"));
  CHECK_OK(hipSetDevice(1));
  CHECK_EQ(count_functions(NULL, module), hipErrorInvalidValue);
  CHECK_EQ(hipGetLastError(), hipErrorInvalidValue);
}
