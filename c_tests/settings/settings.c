/* The switches reach the library, and bad ones are reported. */
#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#include "harness.h"

static bool shares(void) {
  hipModule_t first = load(read_kernel("a.hsaco"));
  hipModule_t second = load(read_kernel("a.hsaco"));
  CHECK_EQ(answer_of(second), ANSWER_A);
  return function_of(first, "answer") == function_of(second, "answer");
}

static bool clears_the_handle_of_a_failed_load(void) {
  hipModule_t module = (hipModule_t)&module;
  CHECK_EQ(hipModuleLoad(&module, "missing.hsaco"), hipErrorFileNotFound);
  return module == NULL;
}

TEST(sharing_can_be_off_while_the_guards_stay_on, "HIPSHIM_SHARE=off") {
  CHECK(!shares());
  CHECK(clears_the_handle_of_a_failed_load());
}

TEST(case_and_spaces_do_not_matter, "HIPSHIM_SHARE= No ", "HIPSHIM_KEEP=2 mib") {
  CHECK(!shares());
  CHECK(clears_the_handle_of_a_failed_load());
  CHECK_EQ(count_messages(""), 0);
}

TEST(disable_forwards_everything, "HIPSHIM_DISABLE=1", "HIPSHIM_STICKY=fail") {
  CHECK(hipModuleLoad != BARE(hipModuleLoad));
  CHECK(!shares());
  hipModule_t module = load(read_kernel("b.hsaco"));
  CHECK(!clears_the_handle_of_a_failed_load());
  CHECK_EQ(answer_of(module), ANSWER_B);
  CHECK_OK(hipModuleUnload(module));
  CHECK_EQ(hipModuleUnload(module), hipErrorNotFound);
  CHECK_EQ(count_messages(""), 0);
}

TEST(bad_values_warn_once_and_keep_their_defaults, "HIPSHIM_SHARE=maybe", "HIPSHIM_KEEP=-3") {
  CHECK(shares());
  CHECK_EQ(count_messages("warn[bad-setting]", "HIPSHIM_SHARE", "maybe"), 1);
  CHECK_EQ(count_messages("warn[bad-setting]", "HIPSHIM_KEEP", "-3"), 1);
  CHECK_EQ(count_messages(""), 2);
}

TEST(a_misspelt_name_warns_once, "HIPSHIM_SHAER=off") {
  CHECK(shares());
  CHECK_EQ(count_messages("warn[bad-setting]", "HIPSHIM_SHAER"), 1);
}

TEST(settings_are_read_once) {
  CHECK(shares());
  setenv("HIPSHIM_SHARE", "off", true);
  CHECK(shares());
}

static bool exists(const char *pattern) {
  glob_t found = {0};
  bool has_match = glob(pattern, 0, NULL, &found) == 0;
  globfree(&found);
  return has_match;
}

TEST(a_path_setting_of_off_names_no_file, "HIPSHIM_DUMP=0", "HIPSHIM_LOG_FILE=off", "HIPSHIM_LOG=info") {
  CHECK(shares());
  CHECK_MESSAGE("info[active]");
  CHECK(!exists("*"));
}

TEST(a_tilde_is_the_home_directory, "HIPSHIM_DUMP=~/images") {
  char home[4096];
  CHECK(getcwd(home, sizeof home));
  setenv("HOME", home, true);
  CHECK(shares());
  CHECK(exists("images/*.hsaco") && !exists("~"));
}

TEST(a_size_that_lacks_its_unit_warns, "HIPSHIM_KEEP=64") {
  CHECK(shares());
  CHECK_EQ(count_messages("warn[bad-setting]", "HIPSHIM_KEEP=64 means 64 bytes", "64M"), 1);
}

TEST(a_log_on_stdout_keeps_its_place_among_the_programs_output, "HIPSHIM_LOG_FILE=-", "HIPSHIM_LOG=info") {
  int original = dup(STDOUT_FILENO);
  CHECK_EQ(dup2(creat("output", 0600), STDOUT_FILENO), STDOUT_FILENO);
  CHECK(shares());
  dprintf(STDOUT_FILENO, "the end");
  dup2(original, STDOUT_FILENO);
  const char *output = (char *)read_file("output").bytes;
  CHECK(strstr(output, "hipshim: info[active]") == output && strstr(output, "\nthe end"));
}
