/* HIPSHIM_FALLBACK: only b.hsaco has the kernel `helper`. */
#include "harness.h"

static hipError_t look_up_helper(hipModule_t module) {
  hipFunction_t function;
  return hipModuleGetFunction(&function, module, "helper");
}

TEST(fallback_is_off_by_default, "passes bare") {
  hipModule_t a = load(read_kernel("a.hsaco"));
  load(read_kernel("b.hsaco"));
  CHECK_EQ(look_up_helper(a), hipErrorNotFound);
}

TEST(another_module_answers_and_no_error_is_left, "HIPSHIM_FALLBACK=on") {
  hipModule_t a = load(read_kernel("a.hsaco"));
  load_path(KERNEL_PATH("b.bundle"));
  CHECK_OK(look_up_helper(a));
  CHECK_OK(hipPeekAtLastError());
  CHECK_EQ(run(function_of(a, "helper")), ANSWER_HELPER);
  CHECK_EQ(answer_of(a), ANSWER_A);
}

static void check_the_function_lasts_as_long_as_the_handle(void) {
  start_counting();
  hipModule_t a = load(read_kernel("a.hsaco")), other_handle = load(read_kernel("a.hsaco"));
  hipModule_t b = load(read_kernel("b.hsaco"));
  hipFunction_t helper = function_of(a, "helper");
  CHECK_OK(hipModuleUnload(b));
  CHECK_EQ(run(helper), ANSWER_HELPER);
  CHECK(function_of(a, "helper") == helper);
  CHECK_EQ(look_up_helper(other_handle), hipErrorNotFound);

  CHECK_EQ(answer_of(a), ANSWER_A);
  CHECK_EQ(live_code(), 2);
  CHECK_OK(hipModuleUnload(a));
  CHECK_EQ(live_code(), 1);
}

TEST(the_function_outlives_its_supplier, "HIPSHIM_FALLBACK=on") {
  check_the_function_lasts_as_long_as_the_handle();
}

TEST(a_lazy_module_can_supply_a_missing_kernel, "HIPSHIM_FALLBACK=on", "HIPSHIM_LAZY=on") {
  check_the_function_lasts_as_long_as_the_handle();
}

TEST(two_contents_with_the_name_stay_a_miss, "HIPSHIM_FALLBACK=on", "HIPSHIM_LOG=info") {
  hipModule_t a = load(read_kernel("a.hsaco"));
  load_path(KERNEL_PATH("b.hsaco"));
  load_path(KERNEL_PATH("b.bundle"));
  CHECK_EQ(look_up_helper(a), hipErrorNotFound);
  CHECK_MISS_IS_RECORDED();
  CHECK_MESSAGE("info[kernel-not-found]", "b.hsaco", "b.bundle");
}

TEST(a_content_that_may_have_the_kernel_is_a_second_one, "HIPSHIM_FALLBACK=on", "HIPSHIM_LOG=info") {
  hipModule_t a = load(read_kernel("a.hsaco")), ambiguous = load_path(KERNEL_PATH("ambiguous_helper.bundle"));
  load_path(KERNEL_PATH("b.hsaco"));
  CHECK_EQ(look_up_helper(a), hipErrorNotFound);
  CHECK_MESSAGE("info[kernel-not-found]", "b.hsaco", "may be in", "ambiguous_helper.bundle");
  CHECK_EQ(count_messages("info[kernel-not-found]", "HIPSHIM_FALLBACK"), 0);
  CHECK_OK(hipModuleUnload(ambiguous));
  CHECK_EQ(run(function_of(a, "helper")), ANSWER_HELPER);
}

TEST(two_copies_of_one_content_are_no_ambiguity, "HIPSHIM_FALLBACK=on", "HIPSHIM_SHARE=off") {
  hipModule_t a = load(read_kernel("a.hsaco"));
  load(read_kernel("b.hsaco"));
  load(read_kernel("b.hsaco"));
  CHECK_EQ(run(function_of(a, "helper")), ANSWER_HELPER);
}

TEST(a_large_image_asks_and_supplies_after_its_buffer_is_gone, "HIPSHIM_FALLBACK=on") {
  image large = read_kernel("large_variable.hsaco");
  hipModule_t module = load(large), b = load(read_kernel("b.hsaco"));
  memset(large.bytes, 0, large.size);
  CHECK_EQ(run(function_of(module, "helper")), ANSWER_HELPER);
  CHECK_EQ(run(function_of(b, "next")), COUNTER_START);
}

TEST(neither_another_device_nor_kept_code_supplies, "HIPSHIM_FALLBACK=on", "HIPSHIM_KEEP=1M") {
  need_two_devices();
  CHECK_OK(hipSetDevice(1));
  load(read_kernel("b.hsaco"));
  CHECK_OK(hipSetDevice(0));
  CHECK_OK(hipModuleUnload(load(read_kernel("b.hsaco"))));
  CHECK_EQ(look_up_helper(load(read_kernel("a.hsaco"))), hipErrorNotFound);
}
