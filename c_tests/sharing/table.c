/* Equal code is loaded once, each load has its own handle, and the last unload frees the code. */
#include <errno.h>

#include "harness.h"

TEST(many_loads_make_one_copy_which_the_last_unload_frees) {
  enum { HANDLES = 100 };
  start_counting();
  hipModule_t modules[HANDLES];
  modules[0] = load(read_kernel("a.hsaco"));
  uint64_t one_copy = counters().code_live_bytes;
  for (int i = 1; i < HANDLES; i++) modules[i] = load(read_kernel("a.hsaco"));
  CHECK_EQ(real_loads(), 1);
  CHECK_EQ(counters().code_live_bytes, one_copy);

  for (int i = 0; i < HANDLES; i++) {
    context("handle %d", i);
    CHECK_EQ(live_code(), 1);
    CHECK_EQ(answer_of(modules[i]), ANSWER_A);
    CHECK_OK(hipModuleUnload(modules[i]));
  }
  CHECK_EQ(live_code(), 0);
  CHECK_EQ(count_messages(""), 0);
}

TEST(a_shared_load_leaves_errno_alone) {
  image code = read_kernel("a.hsaco");
  load(code);
  errno = EDOM;
  load(code);
  CHECK_EQ(errno, EDOM);
  CHECK_EQ(real_loads(), 1);
}

TEST(loads_have_their_own_handles_and_one_function) {
  hipModule_t modules[10];
  for (size_t i = 0; i < COUNT_OF(modules); i++) {
    modules[i] = load(read_kernel("a.hsaco"));
    for (size_t earlier = 0; earlier < i; earlier++) CHECK(modules[earlier] != modules[i]);
    CHECK(function_of(modules[i], "answer") == function_of(modules[0], "answer"));
    CHECK_EQ(answer_of(modules[i]), ANSWER_A);
  }
}

TEST(every_entry_point_shares_whatever_the_options) {
  start_counting();
  image code = read_kernel("a.hsaco");
  char log[64];
  hipJitOption options[] = {hipJitOptionErrorLogBuffer, hipJitOptionErrorLogBufferSizeBytes};
  void *values[] = {log, (void *)sizeof log};
  hipModule_t modules[4] = {load(code), load_path(KERNEL_PATH("a.hsaco"))};
  CHECK_OK(hipModuleLoadDataEx(&modules[2], code.bytes, 0, NULL, NULL));
  CHECK_OK(hipModuleLoadDataEx(&modules[3], code.bytes, COUNT_OF(options), options, values));
  for (size_t i = 0; i < COUNT_OF(modules); i++) {
    CHECK_EQ(answer_of(modules[i]), ANSWER_A);
    CHECK_OK(hipModuleUnload(modules[i]));
  }
  CHECK_EQ(real_loads(), 1);
  CHECK_EQ(live_code(), 0);
}

TEST(a_reused_buffer_is_identified_by_its_content) {
  const char *names[] = {"a.hsaco", "large.hsaco"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    context("%s", names[i]);
    start_counting();
    image buffer = read_kernel(names[i]);
    hipModule_t before = load(buffer);
    hipModule_t after = load(set_answer(buffer, ANSWER_B));
    hipModule_t again = load(read_kernel(names[i]));
    CHECK_EQ(answer_of(before), ANSWER_A);
    CHECK_EQ(answer_of(after), ANSWER_B);
    CHECK_EQ(answer_of(again), ANSWER_A);
    CHECK_EQ(real_loads(), 2);
  }
}

TEST(the_first_loader_may_wipe_its_buffer_and_leave) {
  const char *names[] = {"a.hsaco", "large.hsaco"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    context("%s", names[i]);
    start_counting();
    image buffer = read_kernel(names[i]);
    hipModule_t first = load(buffer);
    memset(buffer.bytes, 0xff, buffer.size);
    hipModule_t second = load(read_kernel(names[i]));
    CHECK_OK(hipModuleUnload(first));
    hipModule_t third = load(read_kernel(names[i]));
    CHECK_EQ(answer_of(second), ANSWER_A);
    CHECK_EQ(answer_of(third), ANSWER_A);
    CHECK_EQ(real_loads(), 1);
  }
}

TEST(each_device_has_its_own_copy) {
  need_two_devices();
  start_counting();
  hipModule_t modules[4];
  for (int i = 0; i < 4; i++) {
    CHECK_OK(hipSetDevice(i % 2));
    modules[i] = load(read_kernel("a.hsaco"));
    CHECK_EQ(answer_of(modules[i]), ANSWER_A);
  }
  CHECK_EQ(real_loads(), 2);

  CHECK_OK(hipModuleUnload(modules[0])); /* device 0's handles, with device 1 current */
  CHECK_OK(hipModuleUnload(modules[2]));
  CHECK_EQ(live_code(), 1);
  CHECK_EQ(answer_of(modules[3]), ANSWER_A);
}

TEST(code_is_loaded_anew_after_its_last_unload) {
  start_counting();
  for (int round = 1; round <= 5; round++) {
    hipModule_t first = load(read_kernel("a.hsaco"));
    hipModule_t second = load(read_kernel("a.hsaco"));
    CHECK_EQ(answer_of(second), ANSWER_A);
    CHECK_OK(hipModuleUnload(round % 2 ? first : second));
    CHECK_OK(hipModuleUnload(round % 2 ? second : first));
    CHECK_EQ(real_loads(), round);
    CHECK_EQ(live_code(), 0);
  }
}

TEST(a_failed_load_leaves_no_stale_handle_to_unload) {
  hipModule_t live = load(read_kernel("a.hsaco"));
  hipModule_t variables[] = {live, live, live, live};
  CHECK_EQ(hipModuleLoad(&variables[0], "missing.hsaco"), hipErrorFileNotFound);
  CHECK(hipModuleLoadData(&variables[1], read_kernel("other_arch.hsaco").bytes) != hipSuccess);
  CHECK(hipModuleLoadDataEx(&variables[2], "this is no code object", 0, NULL, NULL) != hipSuccess);
  CHECK_EQ(hipModuleLoadData(&variables[3], NULL), hipErrorInvalidValue);
  for (size_t i = 0; i < COUNT_OF(variables); i++) {
    context("variable %zu", i);
    CHECK(variables[i] == NULL);
    CHECK(hipModuleUnload(variables[i]) != hipSuccess);
  }
  (void)hipGetLastError();
  CHECK_EQ(answer_of(live), ANSWER_A);
}

static void unload_twice_beside(hipModule_t careless, hipModule_t other) {
  CHECK_OK(hipModuleUnload(careless));
  CHECK_EQ(hipModuleUnload(careless), hipErrorNotFound);
  CHECK_EQ(hipGetLastError(), hipErrorNotFound);
  CHECK_EQ(count_messages("warn[double-unload]"), 1);
  CHECK_EQ(answer_of(other), ANSWER_A);
  CHECK_EQ(live_code(), 1);
  CHECK_OK(hipModuleUnload(other));
  CHECK_EQ(live_code(), 0);
}

TEST(a_double_unload_of_the_first_handle_harms_nobody) {
  start_counting();
  hipModule_t first = load(read_kernel("a.hsaco"));
  unload_twice_beside(first, load(read_kernel("a.hsaco")));
}

TEST(a_double_unload_of_a_later_handle_harms_nobody) {
  start_counting();
  hipModule_t first = load(read_kernel("a.hsaco"));
  unload_twice_beside(load(read_kernel("a.hsaco")), first);
}

TEST(a_double_unload_of_the_only_handle_is_reported) {
  hipModule_t module = load(read_kernel("a.hsaco"));
  CHECK_OK(hipModuleUnload(module));
  CHECK_EQ(hipModuleUnload(module), hipErrorNotFound);
  CHECK_EQ(count_messages("warn[double-unload]"), 1);
}

TEST(an_unloaded_alias_is_never_handed_out_again) {
  image code = read_kernel("a.hsaco");
  hipFunction_t shared = function_of(load(code), "answer");
  hipModule_t unloaded = load(code);
  CHECK_OK(hipModuleUnload(unloaded));
  for (int i = 0; i < 1000; i++) {
    hipModule_t next = load(code);
    CHECK(next != unloaded);
    CHECK(function_of(next, "answer") == shared);
    CHECK_OK(hipModuleUnload(next));
  }
}

TEST(a_module_that_the_shim_never_saw_is_forwarded) {
  start_counting();
  hipModule_t foreign;
  CHECK_OK(BARE(hipModuleLoadData)(&foreign, read_kernel("a.hsaco").bytes));
  hipModule_t known[] = {load(read_kernel("a.hsaco")), load(read_kernel("a.hsaco"))};
  CHECK_EQ(answer_of(foreign), ANSWER_A);
  CHECK_OK(hipModuleUnload(foreign));
  CHECK_EQ(live_code(), 1);
  CHECK_EQ(answer_of(known[1]), ANSWER_A);
}
