/* An unread error at a kernel lookup: HIPSHIM_STICKY. */
#include "harness.h"

#define STICKY "warn[sticky-error]"

static hipFunction_t function;

static hipError_t look_up(hipModule_t module) { return hipModuleGetFunction(&function, module, "answer"); }

static void leave_invalid_device(void) { CHECK_EQ(hipSetDevice(-1), hipErrorInvalidDevice); }

static void leave_file_not_found(void) {
  hipModule_t module;
  CHECK_EQ(hipModuleLoad(&module, "missing.hsaco"), hipErrorFileNotFound);
}

TEST(by_default_each_pending_code_is_reported_once) {
  hipModule_t module = load(read_kernel("a.hsaco"));
  for (int i = 0; i < 3; i++) {
    leave_invalid_device();
    CHECK_OK(look_up(module));
    CHECK_EQ(count_messages(STICKY), 1);
  }
  leave_file_not_found();
  CHECK_OK(look_up(module));
  CHECK_EQ(count_messages(STICKY), 2);
  CHECK_EQ(run(function), ANSWER_A);
}

TEST(the_report_names_the_call_only_if_the_shim_saw_it) {
  hipModule_t module = load(read_kernel("a.hsaco"));
  leave_file_not_found();
  CHECK_OK(look_up(module));
  CHECK_EQ(count_messages(STICKY, "301", "hipModuleLoad"), 1);
  leave_invalid_device();
  CHECK_OK(look_up(module));
  CHECK_EQ(count_messages(STICKY, "101"), 1);
  CHECK_EQ(count_messages(STICKY, "101", "hipModuleLoad"), 0);
}

TEST(sticky_off_reports_no_pending_error, "HIPSHIM_STICKY=off", "HIPSHIM_LOG=info") {
  hipModule_t module = load(read_kernel("a.hsaco"));
  leave_invalid_device();
  CHECK_OK(look_up(module));
  CHECK_MESSAGE("info[active]");
  CHECK_EQ(count_messages(STICKY), 0);
}

TEST(sticky_fail_returns_the_error_and_leaves_it_pending, "HIPSHIM_STICKY=fail") {
  hipModule_t module = load(read_kernel("a.hsaco"));
  leave_invalid_device();
  CHECK_EQ(look_up(module), hipErrorInvalidDevice);
  CHECK_EQ(look_up(module), hipErrorInvalidDevice);
  CHECK_EQ(count_messages(STICKY), 1);
  CHECK_EQ(hipGetLastError(), hipErrorInvalidDevice);
  CHECK_OK(look_up(module));
  CHECK_EQ(run(function), ANSWER_A);
}

/* Proves that the mode is in force, after a case has shown what it lets pass. */
static void check_only_a_real_error_fails(hipModule_t module) {
  CHECK_OK(look_up(module));
  CHECK_EQ(count_messages(STICKY), 0);
  leave_invalid_device();
  CHECK_EQ(look_up(module), hipErrorInvalidDevice);
}

TEST(an_earlier_miss_is_no_sticky_error, "HIPSHIM_STICKY=fail") {
  hipModule_t module = load(read_kernel("a.hsaco"));
  CHECK_EQ(hipModuleGetFunction(&function, module, "absent"), hipErrorNotFound);
  CHECK_EQ(hipModuleGetFunction(&function, module, "also_absent"), hipErrorNotFound);
  check_only_a_real_error_fails(module);
}

TEST(not_ready_is_no_sticky_error, "HIPSHIM_STICKY=fail") {
  hipModule_t module = load(read_kernel("a.hsaco"));
  hipStream_t stream;
  int *out;
  CHECK_OK(hipStreamCreate(&stream));
  CHECK_OK(hipMalloc((void **)&out, sizeof *out));
  CHECK_OK(look_up(module));
  do launch(function, out, stream);
  while (hipStreamQuery(stream) != hipErrorNotReady);
  check_only_a_real_error_fails(module);
  CHECK_OK(hipStreamSynchronize(stream));
}

static void leave_an_error_on(int thread) {
  (void)thread;
  leave_file_not_found();
}

TEST(errors_of_other_threads_do_not_count, "HIPSHIM_STICKY=fail") {
  hipModule_t module = load(read_kernel("a.hsaco"));
  run_threads(1, leave_an_error_on);
  check_only_a_real_error_fails(module);
}
