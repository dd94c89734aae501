/* hipshim_last_message(), at the default log level. */
#include "harness.h"
#include "hipshim.h"

#define CHECK_LAST(id, fragment) check_last(id ": ", fragment, __LINE__)

static void check_last(const char *start, const char *fragment, int line) {
  const char *message = hipshim_last_message();
  if (strncmp(message, start, strlen(start)) != 0 || !strstr(message, fragment))
    fail_at(__FILE__, line, "expected %s...%s, but the message is: %s", start, fragment, message);
}

static void miss(hipModule_t module, const char *name) {
  hipFunction_t function;
  CHECK_EQ(hipModuleGetFunction(&function, module, name), hipErrorNotFound);
}

TEST(the_message_explains_the_latest_failure_and_is_not_printed) {
  hipModule_t module = load_path(KERNEL_PATH("a.hsaco")), failed;
  CHECK_EQ(strlen(hipshim_last_message()), 0);

  miss(module, "anwser");
  CHECK_LAST("kernel-not-found", "\"answer\"");
  CHECK_MISS_IS_RECORDED();
  load_path(KERNEL_PATH("b.hsaco"));
  miss(module, "helper");
  CHECK_LAST("kernel-not-found", "b.hsaco");

  hipError_t code = hipModuleLoad(&failed, KERNEL_PATH("other_arch.hsaco"));
  CHECK_LAST("wrong-arch", OTHER_ARCH);
  CHECK_LAST("wrong-arch", THIS_ARCH);
  CHECK_EQ(hipGetLastError(), code);
  CHECK_EQ(answer_of(module), ANSWER_A);
  CHECK_LAST("wrong-arch", OTHER_ARCH);
  CHECK_EQ(count_messages(""), 0);
}

TEST(the_message_outlives_the_callers_buffers_and_the_module) {
  char name[] = "anwser";
  hipModule_t module = load_path(KERNEL_PATH("a.hsaco"));
  miss(module, name);
  memset(name, 'x', strlen(name));
  CHECK_OK(hipModuleUnload(module));
  CHECK_LAST("kernel-not-found", "\"anwser\"");
  CHECK_LAST("kernel-not-found", "a.hsaco");

  image code = read_kernel("other_arch.hsaco");
  CHECK(hipModuleLoadData(&module, code.bytes) != hipSuccess);
  memset(code.bytes, 0, code.size);
  CHECK_LAST("wrong-arch", OTHER_ARCH);
}

TEST(the_message_recognises_a_stale_buffer) {
  image a = read_kernel("a.hsaco"), b = read_kernel("b.hsaco"), buffer = new_image(a.size + b.size);
  memcpy(buffer.bytes, a.bytes, a.size);
  hipModule_t module = load(buffer);
  memcpy(buffer.bytes, b.bytes, b.size);
  miss(module, "helper");
  CHECK_LAST("stale-buffer", "\"helper\"");
}

TEST(the_message_is_there_with_logging_off, "HIPSHIM_LOG=off") {
  hipModule_t module;
  write_file("cut.hsaco", read_kernel("a.hsaco").bytes, 1000);
  CHECK(hipModuleLoad(&module, "cut.hsaco") != hipSuccess);
  CHECK_LAST("truncated-image", "cut.hsaco");
  CHECK_EQ(count_messages(""), 0);
}

static hipModule_t shared_module;

static void miss_own_names(int thread) {
  CHECK_EQ(strlen(hipshim_last_message()), 0);
  for (int round = 0; round < 50; round++) {
    char name[32];
    snprintf(name, sizeof name, "absent_%d_%d_", thread, round);
    miss(shared_module, name);
    CHECK_LAST("kernel-not-found", name);
  }
}

TEST(each_thread_has_its_own_message) {
  shared_module = load_path(KERNEL_PATH("a.hsaco"));
  miss(shared_module, "of_the_main_thread");
  run_threads(8, miss_own_names);
  CHECK_LAST("kernel-not-found", "of_the_main_thread");
}

TEST(the_message_reads_the_names_of_large_images_again) {
  hipModule_t by_path = load_path(KERNEL_PATH("large.hsaco"));
  load(read_kernel("large_variable.hsaco"));
  miss(by_path, "next");
  CHECK_LAST("kernel-not-found", "nearest: \"answer\"");
  CHECK_LAST("kernel-not-found", "has it");
}

TEST(the_message_keeps_no_large_image_after_its_unload, "HIPSHIM_LAZY=on") {
  hipModule_t module = load_path(KERNEL_PATH("large.hsaco"));
  miss(module, "anwser");
  CHECK_OK(hipModuleUnload(module));
  CHECK_LAST("kernel-not-found", "cannot be read any more");
}
