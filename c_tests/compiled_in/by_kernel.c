/* What HIPSHIM_LAZY=kernels loads of compiled-in kernels. Each run is a child process, as a later job would
 * be. */
#include <dlfcn.h>
#include <unistd.h>

#include "libraries.h"

enum { SLICES = 4 };

static void check_run(void (*body)(const char *build), const char *build) {
  if (!simulated()) skip("it counts loads");
  pid_t child = fork();
  if (child == 0) {
    body(build);
    exit(EXIT_SUCCESS);
  }
  CHECK_EQ(status_of(child), 0);
}

static bool has_whole_binary(void) { return counters().code_live_bytes > PADDING_BYTES; }

static void run_numbered(const compiled_library *symbols, int count) {
  for (int number = 0; number < count; number++) CHECK_EQ(run_kernel(symbols->numbered(number)), number);
}

static void run_slices_and_then_the_whole(const compiled_library *symbols) {
  run_numbered(symbols, SLICES);
  CHECK_EQ(real_loads(), SLICES);
  CHECK(!has_whole_binary());
  run_numbered(symbols, NUMBERED);
  CHECK_EQ(real_loads(), SLICES + 1);
  CHECK(has_whole_binary());
}

static void slice_early(const char *build) {
  library opened = open_library(build);
  start_counting();
  run_slices_and_then_the_whole(opened.symbols);
}

static void slice_late(const char *build) {
  start_counting();
  run_slices_and_then_the_whole(open_library(build).symbols);
}

TEST(a_few_kernels_get_slices_and_the_rest_share_the_whole_binary, "hip 6+", "HIPSHIM_CACHE=off") {
  FOR_EACH_BUILD(build) {
    check_run(slice_early, build);
    check_run(slice_late, build);
  }
}

static void use_state(const char *build) {
  start_counting();
  const compiled_library *symbols = open_library(build).symbols;
  CHECK_EQ(run_kernel(symbols->answer), ANSWER_A);
  CHECK(!has_whole_binary());
  CHECK_OK(hipMemcpyToSymbol(symbols->counter, &(int){500}, sizeof(int), 0, hipMemcpyHostToDevice));
  CHECK_EQ(run_kernel(symbols->next), 500);
  int counter;
  CHECK_OK(hipMemcpyFromSymbol(&counter, symbols->counter, sizeof counter, 0, hipMemcpyDeviceToHost));
  CHECK_EQ(counter, 501);
  CHECK_EQ(real_loads(), 2);
}

TEST(a_kernel_with_state_sees_the_one_copy_of_its_variable, "hip 6+") {
  FOR_EACH_BUILD(build) for (int run = 0; run < 2; run++) check_run(use_state, build);
}

static void use_both_files(const char *build) {
  start_counting();
  const compiled_library *symbols = open_library(build).symbols;
  run_numbered(symbols, 2 * SLICES);
  CHECK_EQ(run_kernel(symbols->second), ANSWER_B);
}

static void use_both_files_with_one_load(const char *build) {
  use_both_files(build);
  CHECK_EQ(real_loads(), 1);
  CHECK(!has_whole_binary());
}

TEST(a_later_run_loads_the_kernels_of_a_library_at_once, "hip 6+") {
  FOR_EACH_BUILD(build) {
    check_run(use_both_files, build);
    check_run(use_both_files_with_one_load, build);
  }
}

static void use_namesakes(const char *build) {
  const compiled_library *symbols = open_library(build).symbols;
  for (int file = 1; file <= 2; file++) CHECK_EQ(run_kernel(symbols->namesakes[file - 1]()), file);
}

static void use_namesakes_backwards(const char *build) {
  const compiled_library *symbols = open_library(build).symbols;
  for (int file = 2; file > 0; file--) CHECK_EQ(run_kernel(symbols->namesakes[file - 1]()), file);
}

TEST(namesakes_each_run_their_own_code_from_a_working_set, "hip 6+") {
  FOR_EACH_BUILD(build)
  for (int run = 0; run < 4; run++) check_run(run < 2 ? use_namesakes : use_namesakes_backwards, build);
}

static int version;

static void run_rebuilt(const char *path) {
  const compiled_library *symbols = dlsym(dlopen(path, RTLD_NOW), "library");
  CHECK_EQ(run_kernel(symbols->numbered(1)), 1);
  CHECK_EQ(run_kernel(symbols->answer), version);
}

TEST(a_library_that_is_rebuilt_in_place_never_gets_its_old_kernel, "hip 6+") {
  for (version = 1000; version < 1003; version++) {
    image rebuilt = set_answer(read_file(LIBRARY_DIR "/libplain.so"), version);
    write_file("rebuilt.so", rebuilt.bytes, rebuilt.size);
    for (int run = 0; run < 2; run++) check_run(run_rebuilt, "./rebuilt.so");
  }
}

static void reopen(const char *build) {
  start_counting();
  for (int round = 0; round < 3; round++) {
    library opened = open_library(build);
    run_numbered(opened.symbols, 2 + round);
    check_runs(opened);
    close_library(opened);
    CHECK_EQ(live_code(), 0);
  }
}

TEST(closing_a_library_frees_its_slices_and_its_working_set, "hip 6+") {
  FOR_EACH_BUILD(build) check_run(reopen, build);
}

/* The simulated gfx942 loads a kernel and skips its launch. */
static void use_each_gpu(const char *build) {
  library opened = open_library(build);
  for (int device = 1; device >= 0; device--) {
    CHECK_OK(hipSetDevice(device));
    for (int number = 1; number <= 2; number++)
      CHECK_EQ(run_kernel(opened.symbols->numbered(number)), device ? 0 : number);
  }
  CHECK_EQ(opened.parsed(), 0);
  CHECK_EQ(counters().faults, 0);
}

TEST(gpus_of_different_targets_each_get_their_own_slices, "hip 6+", "SIMGPU_TARGETS=gfx90a,gfx942") {
  for (int run = 0; run < 2; run++) check_run(use_each_gpu, "two_kinds");
}
