/* Attributes live in the shared function, so a module whose attributes were changed is not shared again. */
#include "harness.h"

#define CONFLICT "warn[attribute-conflict]"

static hipFunction_t load_answer(void) { return function_of(load(read_kernel("b.hsaco")), "answer"); }

static void set_shared_memory(hipFunction_t function, int bytes) {
  CHECK_OK(hipFuncSetAttribute(function, hipFuncAttributeMaxDynamicSharedMemorySize, bytes));
}

static void check_no_longer_shared(hipFunction_t changed) {
  hipFunction_t fresh = load_answer();
  CHECK(fresh != changed);
  CHECK(load_answer() == fresh);
  CHECK_EQ(run(changed), ANSWER_B);
  CHECK_EQ(run(fresh), ANSWER_B);
}

TEST(a_set_attribute_stops_the_sharing) {
  hipFunction_t function = load_answer();
  set_shared_memory(function, 1024);
  check_no_longer_shared(function);
}

TEST(a_cache_config_stops_the_sharing) {
  hipFunction_t function = load_answer();
  CHECK_OK(hipFuncSetCacheConfig(function, hipFuncCachePreferShared));
  check_no_longer_shared(function);
}

TEST(an_attribute_of_any_of_its_kernels_stops_the_sharing) {
  hipFunction_t function = load_answer();
  set_shared_memory(function_of(load(read_kernel("b.hsaco")), "helper"), 1024);
  check_no_longer_shared(function);
}

TEST(reading_an_attribute_or_setting_another_modules_stops_no_sharing) {
  hipFunction_t function = load_answer();
  int threads;
  CHECK_OK(hipFuncGetAttribute(&threads, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function));
  set_shared_memory(function_of(load(read_kernel("a.hsaco")), "answer"), 1024);
  CHECK(load_answer() == function);
}

TEST(the_modified_module_and_its_successor_are_freed_apart) {
  start_counting();
  hipModule_t old[] = {load(read_kernel("b.hsaco")), load(read_kernel("b.hsaco"))};
  set_shared_memory(function_of(old[0], "answer"), 1024);
  hipFunction_t successor = load_answer();
  CHECK_OK(hipModuleUnload(old[0]));
  CHECK_EQ(live_code(), 2);
  CHECK_OK(hipModuleUnload(old[1]));
  CHECK_EQ(live_code(), 1);
  CHECK(load_answer() == successor);
}

TEST(a_modified_module_is_not_kept, "HIPSHIM_KEEP=1M") {
  start_counting();
  hipModule_t changed = load(read_kernel("b.hsaco"));
  set_shared_memory(function_of(changed, "answer"), 1024);
  CHECK_OK(hipModuleUnload(changed));
  CHECK_EQ(live_code(), 0);
  CHECK_OK(hipModuleUnload(load(read_kernel("b.hsaco"))));
  CHECK_EQ(live_code(), 1);
}

TEST(two_callers_that_set_different_values_are_warned) {
  hipFunction_t first = load_answer();
  hipFunction_t second = load_answer();
  CHECK_OK(hipFuncSetAttribute(first, hipFuncAttributePreferredSharedMemoryCarveout, 25));
  CHECK_OK(hipFuncSetAttribute(second, hipFuncAttributePreferredSharedMemoryCarveout, 25));
  set_shared_memory(second, 1024);
  CHECK_EQ(count_messages(CONFLICT), 0);
  CHECK_OK(hipFuncSetAttribute(second, hipFuncAttributePreferredSharedMemoryCarveout, 50));
  CHECK_EQ(count_messages(CONFLICT, "25", "50"), 1);
}

TEST(one_handle_cannot_lower_the_shared_memory_limit_of_another, "hip 7.14+", "passes bare") {
  hipFunction_t first = load_answer();
  hipFunction_t second = load_answer();
  int *out, limit;
  CHECK_OK(hipMalloc((void **)&out, sizeof *out));
  set_shared_memory(first, 32 << 10);
  set_shared_memory(second, 1024);
  CHECK_OK(hipFuncGetAttribute(&limit, HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, first));
  CHECK(limit >= 32 << 10);
  CHECK_OK(hipModuleLaunchKernel(first, 1, 1, 1, 1, 1, 1, 32 << 10, NULL, (void *[]){&out}, NULL));
  CHECK_FAILS(hipFuncSetAttribute(second, hipFuncAttributeMaxDynamicSharedMemorySize, 1 << 30));
}

TEST(two_callers_that_set_different_cache_configs_are_warned) {
  hipFunction_t first = load_answer();
  hipFunction_t second = load_answer();
  CHECK_OK(hipFuncSetCacheConfig(first, hipFuncCachePreferShared));
  CHECK_OK(hipFuncSetCacheConfig(second, hipFuncCachePreferL1));
  CHECK_EQ(count_messages(CONFLICT), 1);
}

TEST(a_sole_caller_may_set_a_value_twice) {
  hipFunction_t function = load_answer();
  set_shared_memory(function, 1024);
  set_shared_memory(function, 2048);
  check_no_longer_shared(function);
  CHECK_EQ(count_messages(CONFLICT), 0);
}
