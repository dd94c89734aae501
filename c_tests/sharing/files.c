/* A load by path reads the file as it is now, and keeps no descriptor. */
#include <sys/resource.h>
#include <unistd.h>

#include "harness.h"

static void write_image(const char *path, image code) { write_file(path, code.bytes, code.size); }

static void replace_and_reload(const char *name) {
  write_image("kernel.co", read_kernel(name));
  hipModule_t before = load_path("kernel.co");
  write_image("new.co", set_answer(read_kernel(name), ANSWER_B));
  CHECK_EQ(rename("new.co", "kernel.co"), 0);
  hipModule_t after = load_path("kernel.co");
  CHECK_EQ(answer_of(after), ANSWER_B);
  CHECK_EQ(answer_of(before), ANSWER_A);
  CHECK(function_of(load_path("kernel.co"), "answer") == function_of(after, "answer"));
}

TEST(a_replaced_file_runs_its_new_code) { replace_and_reload("a.hsaco"); }
TEST(a_replaced_large_file_runs_its_new_code) { replace_and_reload("large.hsaco"); }

TEST(a_replaced_large_bundle_is_read_by_its_new_header) {
  write_image("kernel.co", read_kernel("large.bundle"));
  hipModule_t before = load_path("kernel.co");
  write_image("new.co", set_answer(read_kernel("large_second.bundle"), ANSWER_B));
  CHECK_EQ(rename("new.co", "kernel.co"), 0);
  hipModule_t after = load_path("kernel.co");
  CHECK_EQ(answer_of(after), ANSWER_B);
  CHECK_EQ(answer_of(before), ANSWER_A);
  CHECK(function_of(load_path("kernel.co"), "answer") == function_of(after, "answer"));
}

TEST(a_file_may_be_emptied_or_deleted_once_loaded) {
  const char *names[] = {"a.hsaco", "large.hsaco"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    context("%s", names[i]);
    start_counting();
    write_image("kernel.co", read_kernel(names[i]));
    hipModule_t first = load_path("kernel.co");
    CHECK_EQ(truncate("kernel.co", 0), 0);
    CHECK_EQ(unlink("kernel.co"), 0);
    hipModule_t second = load(read_kernel(names[i]));
    CHECK_EQ(answer_of(first), ANSWER_A);
    CHECK_EQ(answer_of(second), ANSWER_A);
    CHECK_EQ(real_loads(), 1);
  }
}

static void load_distinct_files(const char *name, int count, rlim_t descriptors) {
  CHECK_EQ(answer_of(load(read_kernel("b.hsaco"))), ANSWER_B); /* HIP starts under the usual limit */
  CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptors, descriptors}), 0);
  for (int i = 1; i <= count; i++) {
    char path[32];
    snprintf(path, sizeof path, "%d.co", i);
    context("%s", path);
    write_image(path, set_answer(read_kernel(name), i));
    CHECK_EQ(answer_of(load_path(path)), i);
  }
}

TEST(more_files_load_than_descriptors_exist) { load_distinct_files("a.hsaco", 200, 64); }
TEST(more_large_files_load_than_descriptors_exist) { load_distinct_files("large.hsaco", 33, 32); }

TEST(equal_files_share_whatever_their_names_and_trailing_bytes) {
  start_counting();
  image code = read_kernel("a.hsaco");
  write_image("not \xff utf-8\n.co", code);
  write_file("padded.co", code.bytes, code.size + 100);
  CHECK_EQ(symlink("padded.co", "link.co"), 0);
  CHECK_EQ(answer_of(load_path("not \xff utf-8\n.co")), ANSWER_A);
  CHECK_EQ(answer_of(load_path("padded.co")), ANSWER_A);
  CHECK_EQ(answer_of(load_path("link.co")), ANSWER_A);
  CHECK_EQ(real_loads(), 1);
}

TEST(paths_with_nothing_to_load_fail_as_they_do_bare) {
  write_file("empty.co", "", 0);
  const char *paths[] = {"missing.co", "empty.co", "empty.co/below", "", "/dev/null", NULL};
  for (size_t i = 0; i < COUNT_OF(paths); i++) {
    context("path %zu", i);
    hipModule_t module = (hipModule_t)&module;
    hipError_t bare = BARE(hipModuleLoad)(&module, paths[i]);
    CHECK(bare != hipSuccess);
    (void)hipGetLastError();
    CHECK_EQ(hipModuleLoad(&module, paths[i]), bare);
    CHECK_EQ(hipGetLastError(), bare);
    CHECK(module == NULL);
  }
}
