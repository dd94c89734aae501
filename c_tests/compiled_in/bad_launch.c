/* With default settings, a launch that cannot work ends as it does bare, and its cause is named. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libraries.h"

static int *start_simulated_hip(void) {
  if (!simulated()) skip("it needs GPUs of other kinds");
  return new_output();
}

/* In a child, which is the one to start HIP. */
static void check_aborts(void (*body)(const char *build), const char *build) {
  if (!simulated()) skip("it needs GPUs of other kinds");
  pid_t child = fork();
  if (child == 0) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    body(build);
    _exit(0);
  }
  const int status = status_of(child);
  CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}

static void ignore_errors_early(const char *build) {
  library opened = open_library(build);
  opened.symbols->launch(new_output(), NULL);
}

static void ignore_errors_late(const char *build) {
  start_hip();
  ignore_errors_early(build);
}

TEST(a_launch_for_other_gpus_aborts_where_hip_would_crash, "hip 7.2", "SIMGPU_TARGETS=gfx1100") {
  FOR_EACH_BUILD(build) {
    check_aborts(ignore_errors_early, build);
    check_aborts(ignore_errors_late, build);
    CHECK_EQ(
        count_messages("warn[wrong-arch]", build, "demo::fill<7>", "gfx1100", "HIPSHIM_BAD_LAUNCH=error"), 2);
  }
}

static void launch_a_missing_kernel(const char *build) {
  int *out = new_output();
  const void *kernel = open_library(build).symbols->missing_kernel;
  CHECK(hipOccupancyMaxActiveBlocksPerMultiprocessor(out, kernel, 64, 0) != hipSuccess);
  (void)hipGetLastError();
  (void)launch_kernel(kernel, out, NULL);
}

TEST(a_launch_of_a_kernel_that_the_code_lacks_aborts_and_says_so_again, "hip 6+") {
  check_aborts(launch_a_missing_kernel, "compressed");
  CHECK_EQ(count_messages("warn[kernel-not-found]", "host_only(int*)"), 2);
  CHECK_EQ(count_messages("warn[kernel-not-found]", "aborting"), 1);
}

static void check_launch_gives(const void *kernel, hipError_t code) {
  CHECK_EQ(launch_kernel(kernel, new_output(), NULL), code);
  CHECK_EQ(hipGetLastError(), code);
}

TEST(a_late_library_for_other_gpus_gets_the_runtimes_code, "hip 6", "hip 7.14+", "passes bare",
     "SIMGPU_TARGETS=gfx1100") {
  start_simulated_hip();
  FOR_EACH_BUILD(build) {
    const void *kernel = open_library(build).symbols->answer;
    for (int round = 0; round < 2; round++) check_launch_gives(kernel, hipErrorInvalidDeviceFunction);
    CHECK_EQ(count_messages("warn[wrong-arch]", build), getenv("LD_PRELOAD") != NULL);
  }
}

TEST(an_early_library_for_other_gpus_gets_the_runtimes_codes, "hip 7.14+", "passes bare",
     "SIMGPU_TARGETS=gfx1100") {
  library opened[MOST_BUILDS];
  int count = 0;
  FOR_EACH_BUILD(build) opened[count++] = open_library(build);
  start_simulated_hip();
  for (int i = 0; i < count; i++) {
    check_launch_gives(opened[i].symbols->answer, hipErrorInvalidImage);
    check_launch_gives(opened[i].symbols->answer, hipErrorInvalidKernelFile);
  }
  CHECK_EQ(count_messages("warn[wrong-arch]"), getenv("LD_PRELOAD") ? count : 0);
}

TEST(a_missing_kpack_archive_names_the_package, "hip 7.14+", "SIMGPU_TARGETS=gfx1100") {
  start_simulated_hip();
  check_launch_gives(open_library("kpack").symbols->answer, hipErrorInvalidDeviceFunction);
  CHECK_MESSAGE("warn[wrong-arch]", "kpack", "install its device package for gfx1100");
}

static void launch_on_the_second_gpu(const char *build) {
  CHECK_OK(hipSetDevice(1));
  ignore_errors_early(build);
}

TEST(kpack_code_for_another_kind_of_gpu_names_the_gpu_to_hide, "hip 7.14+", "SIMGPU_TARGETS=gfx90a,gfx1036") {
  check_aborts(launch_on_the_second_gpu, "kpack");
  CHECK_MESSAGE("warn[wrong-arch]", "kpack", "hide device 0 with HIP_VISIBLE_DEVICES=1");
}

TEST(hip_6_runs_a_compressed_library_behind_a_gpu_with_no_code, "hip 6", "passes bare",
     "SIMGPU_TARGETS=gfx1036,gfx90a") {
  start_simulated_hip();
  CHECK_OK(hipSetDevice(1));
  CHECK_EQ(run_kernel(open_library("compressed").symbols->answer), ANSWER_A);
}
