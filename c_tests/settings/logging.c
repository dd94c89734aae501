/* Which lines are written, and where. */
#include <sys/stat.h>
#include <unistd.h>

#include "harness.h"

static void unload_twice(void) {
  image code = read_kernel("a.hsaco");
  load(code);
  hipModule_t module = load(code);
  CHECK(function_of(module, "answer") == function_of(load(code), "answer"));
  CHECK_OK(hipModuleUnload(module));
  CHECK_EQ(hipModuleUnload(module), hipErrorNotFound);
  CHECK_EQ(hipGetLastError(), hipErrorNotFound);
}

TEST(info_says_once_that_the_shim_is_active, "HIPSHIM_LOG=info") {
  load(read_kernel("a.hsaco"));
  load(read_kernel("b.hsaco"));
  CHECK_EQ(count_messages("info[active]", "libamdhip64"), 1);
}

TEST(log_off_silences_warnings, "HIPSHIM_LOG=off") {
  unload_twice();
  CHECK_EQ(count_messages(""), 0);
}

TEST(a_filter_can_pick_one_message, "HIPSHIM_LOG=info,hipshim::double-unload=off") {
  unload_twice();
  CHECK_MESSAGE("info[active]");
  CHECK_EQ(count_messages("warn[double-unload]"), 0);
}

TEST(rust_log_belongs_to_the_host, "RUST_LOG=trace", "RUST_LOG_STYLE=always") {
  unload_twice();
  CHECK_EQ(count_messages("warn[double-unload]"), 1);
  CHECK_EQ(count_messages(""), 1);
}

TEST(a_bad_filter_still_lets_warnings_through, "HIPSHIM_LOG=a=b=c") {
  unload_twice();
  CHECK_EQ(count_messages("warn[bad-setting]", "HIPSHIM_LOG"), 1);
  CHECK_EQ(count_messages("warn[double-unload]"), 1);
}

TEST(repeats_are_capped) {
  for (int i = 0; i < 100; i++) unload_twice();
  CHECK_EQ(count_messages("warn[double-unload]"), 20);
}

TEST(lines_can_go_to_a_file_for_each_process, "HIPSHIM_LOG_FILE=shim-%p.log") {
  unload_twice();
  CHECK_EQ(count_messages(""), 0);
  char path[64];
  snprintf(path, sizeof path, "shim-%d.log", getpid());
  const char *text = (const char *)read_file(path).bytes;
  CHECK(strstr(text, "hipshim: warn[double-unload]: ") == text);
  CHECK(strchr(text, '\n') == text + strlen(text) - 1);
}

TEST(a_log_file_stays_put_when_the_program_moves, "HIPSHIM_LOG_FILE=shim.log") {
  unload_twice();
  CHECK(mkdir("elsewhere", 0700) == 0 && chdir("elsewhere") == 0);
  unload_twice();
  CHECK(access("shim.log", F_OK) != 0 && access("../shim.log", F_OK) == 0);
}

TEST(a_log_file_that_cannot_be_made_falls_back_to_stderr, "HIPSHIM_LOG_FILE=missing/shim.log") {
  unload_twice();
  CHECK_EQ(count_messages("warn[write-failed]", "missing/shim.log"), 1);
  CHECK_EQ(count_messages("warn[double-unload]"), 1);
}

TEST(user_text_cannot_forge_a_line) {
  const char *path = "cut\nhipshim: warn[forged]: \x1b[31m\xff.co";
  write_file(path, read_kernel("a.hsaco").bytes, 1000);
  hipModule_t module;
  CHECK(hipModuleLoad(&module, path) != hipSuccess);
  CHECK_MESSAGE("warn[truncated-image]", "cut", "forged");
  CHECK_EQ(count_messages(""), 1);
  CHECK_EQ(count_messages("", "\x1b") + count_messages("", "\xff"), 0);
}
