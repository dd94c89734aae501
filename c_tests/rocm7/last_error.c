/* On ROCm 7 an error outlives successful calls, so the shim may neither clear one nor cause one on the side.
 */
#include "rocm7.h"

TEST(an_error_outlives_loads_lookups_and_unloads, "HIPSHIM_STICKY=off", "passes bare") {
  CHECK_EQ(hip_major(), 7);
  miss_a_cache_file();
  CHECK_SLOTS(hipErrorFileNotFound, hipErrorFileNotFound);
  hipModule_t modules[2];
  for (int i = 0; i < 2; i++) {
    modules[i] = load(read_kernel("a.hsaco"));
    CHECK_SLOTS(hipErrorFileNotFound, hipSuccess);
    function_of(modules[i], "answer");
    CHECK_SLOTS(hipErrorFileNotFound, hipSuccess);
  }
  for (int i = 0; i < 2; i++) {
    CHECK_OK(hipModuleUnload(modules[i]));
    CHECK_SLOTS(hipErrorFileNotFound, hipSuccess);
  }
  CHECK_EQ(hipGetLastError(), hipErrorFileNotFound);
}

TEST(a_lookup_names_the_call_that_left_an_old_error_and_clears_nothing) {
  miss_a_cache_file();
  hipModule_t module = load(read_kernel("a.hsaco"));
  CHECK_EQ(answer_of(module), ANSWER_A);
  CHECK_EQ(answer_of(module), ANSWER_A);
  CHECK_EQ(count_messages("warn[sticky-error]"), 1);
  CHECK_MESSAGE("warn[sticky-error]", "hipErrorFileNotFound", "hipModuleLoad(\"cache/missing.hsaco\")");
  CHECK_EQ(hipGetLastError(), hipErrorFileNotFound);
}

TEST(fail_mode_refuses_lookups_until_the_error_is_read, "HIPSHIM_STICKY=fail") {
  miss_a_cache_file();
  hipModule_t module = load(read_kernel("a.hsaco"));
  hipFunction_t function;
  CHECK_EQ(hipModuleGetFunction(&function, module, "answer"), hipErrorFileNotFound);
  CHECK_SLOTS(hipErrorFileNotFound, hipErrorFileNotFound);
  CHECK_EQ(hipGetLastError(), hipErrorFileNotFound);
  CHECK_EQ(answer_of(module), ANSWER_A);
  CHECK_MESSAGE("warn[sticky-error]");
}

TEST(a_miss_that_lasts_is_no_sticky_error, "HIPSHIM_STICKY=fail", "passes bare") {
  hipModule_t module = load(read_kernel("a.hsaco"));
  hipFunction_t function;
  CHECK_EQ(hipModuleGetFunction(&function, module, "absent"), hipErrorNotFound);
  for (int i = 0; i < 3; i++) CHECK_EQ(answer_of(load(read_kernel("a.hsaco"))), ANSWER_A);
  CHECK_EQ(hipGetLastError(), error_left_by_a_miss());
}

static void check_a_miss_does_not_last(void) {
  hipModule_t module = load(read_kernel("a.hsaco"));
  hipFunction_t function;
  CHECK_EQ(hipModuleGetFunction(&function, module, "absent"), hipErrorNotFound);
  CHECK_SLOTS(hipSuccess, hipErrorNotFound);
  miss_a_cache_file();
  CHECK_EQ(hipModuleGetFunction(&function, module, "absent"), hipErrorNotFound);
  CHECK_SLOTS(hipErrorFileNotFound, hipErrorNotFound);
}

TEST(a_missed_kernel_leaves_no_lasting_error, "hip 7.14+", "HIPSHIM_STICKY=off", "passes bare") {
  check_a_miss_does_not_last();
}

TEST(a_missed_kernel_of_a_lazy_module_leaves_no_lasting_error, "hip 7.14+", "HIPSHIM_STICKY=off",
     "HIPSHIM_LAZY=on") {
  check_a_miss_does_not_last();
}

static void check_hits_leave_no_error(void) {
  const char *names[] = {"a.hsaco", "large.hsaco", "a.bundle", "a.v2.zstd", "a.v3.zstd"};
  start_counting();
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    context("%s", names[i]);
    hipModule_t first = load(read_kernel(names[i])), second = load(read_kernel(names[i]));
    CHECK_SLOTS(hipSuccess, hipSuccess);
    CHECK(function_of(first, "answer") == function_of(second, "answer"));
    CHECK_SLOTS(hipSuccess, hipSuccess);
    CHECK_OK(hipModuleUnload(first));
    CHECK_OK(hipModuleUnload(second));
    CHECK_SLOTS(hipSuccess, hipSuccess);
  }
  CHECK_EQ(real_loads(), COUNT_OF(names));
}

TEST(hits_leave_no_error) { check_hits_leave_no_error(); }

TEST(lazy_loads_and_evictions_leave_no_error, "HIPSHIM_LAZY=on", "HIPSHIM_KEEP=8K") {
  check_hits_leave_no_error();
}

static void check_a_fallback_leaves_no_error(void) {
  const char *askers[] = {"a.hsaco", "large.hsaco", "a.v2.zstd"};
  load(read_kernel("b.v2.zstd"));
  for (size_t i = 0; i < COUNT_OF(askers); i++) {
    context("%s", askers[i]);
    hipFunction_t helper = function_of(load(read_kernel(askers[i])), "helper");
    CHECK_SLOTS(hipSuccess, hipSuccess);
    CHECK_EQ(run(helper), ANSWER_HELPER);
  }
}

TEST(a_fallback_leaves_no_error, "HIPSHIM_FALLBACK=on") { check_a_fallback_leaves_no_error(); }

TEST(a_fallback_to_a_lazy_module_leaves_no_error, "HIPSHIM_FALLBACK=on", "HIPSHIM_LAZY=on") {
  check_a_fallback_leaves_no_error();
}

TEST(a_refused_image_fills_both_slots) {
  hipModule_t module;
  CHECK_EQ(hipModuleLoadData(&module, before_guard_page(read_kernel("a.hsaco"), 1024).bytes),
           hipErrorInvalidImage);
  CHECK_SLOTS(hipErrorInvalidImage, hipErrorInvalidImage);
  CHECK_MESSAGE("warn[truncated-image]");
}

TEST(lookups_from_another_device_behave_as_they_do_bare, "passes bare", "HIPSHIM_LOG=off") {
  hipModule_t module = load(read_kernel("a.hsaco"));
  CHECK_OK(hipSetDevice(1));
  function_of(module, "answer");
  CHECK_SLOTS(hipSuccess, hipSuccess);
  hipFunction_t function;
  CHECK_EQ(hipModuleGetFunction(&function, module, "absent"), hipErrorNotFound);
  CHECK_SLOTS(error_left_by_a_miss(), hipErrorNotFound);
}
