/* Which modules the default slices, and how far. */
#include <dirent.h>
#include <dlfcn.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "huge.h"

static void check_sliced(hipModule_t module, uint64_t loads_before, int loads) {
  run_kernels(module, 1, 3);
  CHECK_EQ(real_loads() - loads_before, RESERVE_LOADS + loads);
  CHECK(counters().code_live_bytes < RESERVE_BYTES + 3 * KERNEL_BYTES);
  CHECK_OK(hipModuleUnload(module));
  CHECK_EQ(live_code(), 0);
}

TEST(a_large_module_goes_by_slices_and_then_by_one_working_set) {
  const char *names[] = {KERNEL_PATH("huge.hsaco"), KERNEL_PATH("huge.bundle"), KERNEL_PATH("huge.v2.zstd")};
  start_counting();
  for (size_t i = 0; i < COUNT_OF(names) - (hip_major() < 6); i++) {
    context("%s", names[i]);
    uint64_t before = real_loads();
    image code = read_file(names[i]);
    hipModule_t from_memory = load(code);
    memset(code.bytes, 0xff, code.size);
    check_sliced(from_memory, before, 3);
    before = real_loads();
    check_sliced(load_path(names[i]), before, 1);
  }
}

TEST(after_a_slice_for_each_2_mib_the_whole_is_loaded_and_every_name_keeps_its_function) {
  start_counting();
  for (int run = 0; run < 2; run++) { /* the second has a working set of the first 20 */
    uint64_t before = real_loads();
    hipModule_t module = load_huge();
    hipFunction_t functions[41];
    const int last = 20 + 20 * run;
    for (int number = 1; number <= last; number++) functions[number] = numbered(module, number);
    CHECK_EQ(real_loads() - before, RESERVE_LOADS + run + MOST_SLICES + 1);
    CHECK_EQ(counters().code_live, run + MOST_SLICES + 1); /* nothing is spared, so there is no reserve */
    for (int number = 1; number <= last; number++) CHECK(numbered(module, number) == functions[number]);
    run_kernels(module, 1, last);
    CHECK_OK(hipModuleUnload(module));
    CHECK_EQ(live_code(), 0);
  }
}

/* It is on the device when its load returns, and nothing is cached. */
static void check_loaded_whole(const char *path) {
  start_counting();
  hipModule_t module = load_path(path);
  CHECK_EQ(real_loads(), 1);
  CHECK(counters().code_live_bytes > read_file(path).size / 2);
  CHECK_EQ(answer_of(module), ANSWER_A);
  CHECK_EQ(real_loads(), 1);
  CHECK(!opendir("hipshim-kernels"));
}

#define HUGE KERNEL_PATH("huge.hsaco")
TEST(a_module_under_2_mib_is_loaded_whole) { check_loaded_whole(KERNEL_PATH("sliceable.hsaco")); }
TEST(a_module_of_few_kernels_is_loaded_whole) { check_loaded_whole(KERNEL_PATH("large.hsaco")); }
TEST(code_with_debug_information_is_loaded_whole) { check_loaded_whole(KERNEL_PATH("big_with_lines.hsaco")); }
TEST(nothing_is_sliced_without_deferred_loading, "HIP_ENABLE_DEFERRED_LOADING=0") {
  check_loaded_whole(HUGE);
}
TEST(nothing_is_sliced_without_sdma, "HSA_ENABLE_SDMA=0") { check_loaded_whole(HUGE); }
TEST(nothing_is_sliced_without_peer_sdma, "HSA_ENABLE_PEER_SDMA=0") { check_loaded_whole(HUGE); }
TEST(nothing_is_sliced_without_the_dlsym_hook, "HIPSHIM_DLSYM=off") { check_loaded_whole(HUGE); }
TEST(nothing_is_sliced_if_lazy_loading_is_off, "HIPSHIM_LAZY=off") { check_loaded_whole(HUGE); }

TEST(nothing_is_sliced_under_a_debugger, "no asan") {
  pid_t child = fork();
  if (child == 0) {
    CHECK_EQ(ptrace(PTRACE_TRACEME, 0, NULL, NULL), 0);
    check_loaded_whole(HUGE);
    _exit(0);
  }
  int status;
  while (waitpid(child, &status, 0) == child && WIFSTOPPED(status))
    ptrace(PTRACE_CONT, child, NULL, WSTOPSIG(status));
  CHECK_EQ(status, 0);
}

TEST(a_lookup_past_the_shim_gets_a_handle_that_the_runtime_knows, "passes bare") {
  __typeof__(hipModuleGetFunction) *get_function = BARE(hipModuleGetFunction);
  hipFunction_t function;
  CHECK_OK(get_function(&function, load_path(HUGE), "kernel_7"));
  CHECK_EQ(run(function), 7);
}

TEST(a_tool_ahead_of_the_shim_is_no_bypass) {
  __typeof__(hipModuleGetFunction) *get_function = dlsym(RTLD_NEXT, "hipModuleGetFunction");
  hipFunction_t function;
  start_counting();
  CHECK_OK(get_function(&function, load_path(HUGE), "kernel_7"));
  CHECK_EQ(real_loads(), RESERVE_LOADS + 1);
}

TEST(a_caller_that_keeps_using_all_its_kernels_gets_whole_modules) {
  enum { HABIT = 8 };
  start_counting();
  for (int number = 0; number <= HABIT; number++) {
    const uint64_t before = real_loads();
    hipModule_t module = load(set_answer(read_file(HUGE), number));
    for (int kernel = 1; kernel < KERNELS; kernel++) numbered(module, kernel);
    CHECK_EQ(real_loads() - before, number < HABIT ? RESERVE_LOADS + MOST_SLICES + 1 : 1);
    CHECK_OK(hipModuleUnload(module));
  }
}
