/* What a later run loads. The module has 120 kernels of 20 KB. */
#include <unistd.h>

#include "runs.h"

enum { KERNEL_BYTES = 20600, IDLE_RUNS = 8 };

static int expected_kernels;

static void check_set_size(void) {
  CHECK_EQ(counters().code_live, 2); /* the reserve, and the set */
  CHECK_EQ((counters().code_live_bytes - reserve_bytes) / KERNEL_BYTES, expected_kernels);
}

/* Runs one kernel from a set of so many. */
static void check_set(int kernel, int kernels) {
  expected_kernels = kernels;
  setenv("HIPSHIM_CACHE_SIZE", "0", true);
  CHECK_JOB(.first = kernel, .count = 1, .loads = 1, .finish = check_set_size);
  unsetenv("HIPSHIM_CACHE_SIZE");
}

TEST(a_later_run_makes_one_load_and_no_write_even_after_a_kill) {
  CHECK_JOB(.loads = SLICES, .is_killed = true);
  CHECK_JOB(.loads = 1, .prepare = forbid_writes);
  CHECK_EQ(for_each_entry(NULL), 1);
}

TEST(kernels_from_the_whole_module_join_the_set) {
  CHECK_JOB(.count = 35, .loads = SLICES + 1);
  CHECK_JOB(.count = 35, .loads = 1, .prepare = forbid_writes);
}

static long resident_pages(void) {
  long pages;
  FILE *file = fopen("/proc/self/statm", "r");
  CHECK(fscanf(file, "%*d %ld", &pages) == 1 && fclose(file) == 0);
  return pages;
}

static long pages_before;
static void note_memory(void) {
  run(function_of(load(read_kernel("a.hsaco")), "answer"));
  pages_before = resident_pages();
}
static void check_nothing_was_decompressed(void) {
  CHECK((resident_pages() - pages_before) * getpagesize() < 6 << 20);
}

TEST(a_later_run_decompresses_nothing, "hip 6+", "no asan") {
  CHECK_JOB(.file = "huge.v2.zstd", .loads = SLICES);
  CHECK_JOB(.file = "huge.v2.zstd", .loads = 1, .prepare = note_memory,
            .finish = check_nothing_was_decompressed);
}

TEST(different_programs_add_to_one_set, "hip 7+") {
  CHECK_JOB(.first = 1, .loads = SLICES);
  CHECK_JOB(.first = 3, .loads = 1 + 2);
  CHECK_JOB(.first = 50, .loads = SLICES);
  check_set(1, 10);
}

TEST(kernels_that_go_unused_drop_out, "hip 7+") {
  CHECK_JOB(.count = 20);
  for (int run = 1; run < IDLE_RUNS; run++) CHECK_JOB(.loads = 1);
  check_set(1, 20);
  CHECK_JOB(.loads = 1);
  check_set(1, SLICES);
}

TEST(a_set_holds_at_most_a_third_and_the_latest_kernels_stay, "hip 7+") {
  CHECK_JOB(.first = 1, .count = 30);
  CHECK_JOB(.first = 61, .count = 30);
  CHECK_JOB(.first = 61, .count = 30, .loads = 1);
  check_set(61, 40);
}

TEST(a_run_that_uses_most_kernels_leaves_the_set_as_it_was, "hip 7+") {
  CHECK_JOB(.first = 100);
  CHECK_JOB(.count = 119);
  check_set(100, SLICES);
}

TEST(another_image_with_the_same_names_has_its_own_set, "hip 7+") {
  CHECK_JOB(.loads = SLICES);
  CHECK_JOB(.file = "huge.hsaco", .loads = SLICES);
  CHECK_EQ(for_each_entry(NULL), 2);
}

static job same_kernels(int rank) { return (job){.count = 20 + rank % 2}; }
static job own_kernels(int rank) { return (job){.first = 1 + SLICES * rank}; }

TEST(eight_ranks_fill_the_cache_at_once, "hip 7+") {
  check_ranks(8, same_kernels);
  CHECK_EQ(for_each_file(CACHE "/*/*", NULL), 1);
  CHECK_JOB(.count = 20, .loads = 1);
}

/* An update can be lost in a race, and the next run then makes it again. */
TEST(ranks_with_different_kernels_end_with_one_set, "hip 7+") {
  check_ranks(8, own_kernels);
  check_ranks(8, own_kernels);
  CHECK_JOB(.count = 8 * SLICES, .loads = 1);
}
