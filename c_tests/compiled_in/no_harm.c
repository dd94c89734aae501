/* No program suffers for a fat binary that is held back, or for kernels that go one at a time. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libraries.h"

/* A first use needs nothing that the bare one does not. */

static library open_then_lose_the_temporary_directory(void) {
  CHECK_EQ(mkdir("temporary", 0700), 0);
  setenv("TMPDIR", "temporary", 1);
  answer_of(load(read_kernel("a.hsaco"))); /* HIP compiles its own kernels there */
  library opened = open_library("compressed");
  CHECK_EQ(rename("temporary", "gone"), 0);
  return opened;
}

TEST(a_first_use_needs_no_temporary_directory, "hip 6+", "passes bare") {
  check_runs(open_then_lose_the_temporary_directory());
}

TEST(a_first_use_needs_no_descriptor_and_writes_no_file, "hip 6+", "passes bare", "no asan") {
  answer_of(load(read_kernel("a.hsaco")));
  library opened = open_library("compressed");
  CHECK_EQ(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, RLIM_INFINITY}), 0);
  struct rlimit descriptors;
  CHECK_EQ(getrlimit(RLIMIT_NOFILE, &descriptors), 0);
  CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, descriptors.rlim_max}), 0);
  check_runs(opened);
  CHECK_EQ(setrlimit(RLIMIT_NOFILE, &descriptors), 0);
  CHECK_EQ(setrlimit(RLIMIT_FSIZE, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}), 0);
}

TEST(ending_the_holding_back_writes_no_file, "hip 6+", "passes bare", "no asan") {
  answer_of(load(read_kernel("a.hsaco")));
  library opened = open_library("compressed");
  CHECK_EQ(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, RLIM_INFINITY}), 0);
  CHECK(dlopen("libm.so.6", RTLD_NOW | RTLD_DEEPBIND));
  check_runs(opened);
  CHECK_EQ(setrlimit(RLIMIT_FSIZE, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}), 0);
}

static library used_at_exit;

static void use_and_exit(void) {
  check_runs(used_at_exit);
  _exit(0);
}

static void first_use_at_exit(const char *build) {
  start_hip();
  used_at_exit = open_library(build);
  library used_in_main = open_copy(build, 1);
  CHECK_EQ(atexit(use_and_exit), 0);
  check_runs(used_in_main);
  exit(1);
}

TEST(an_exit_handler_can_first_use_a_plain_library, "hip 6+", "passes bare") { first_use_at_exit("plain"); }
TEST(an_exit_handler_can_first_use_a_compressed_library, "hip 6+", "passes bare") {
  first_use_at_exit("compressed");
}
TEST(an_exit_handler_can_first_use_a_kpack_library, "hip 7.14+", "passes bare") {
  first_use_at_exit("kpack");
}

/* HIP unpacks early libraries itself, with a part of comgr whose destructors must be registered before the
 * handler. */
TEST(an_exit_handler_can_first_use_an_early_library_after_a_late_one_was_opened, "hip 6+", "passes bare") {
  used_at_exit = open_library("compressed");
  library used_in_main = open_copy("compressed", 1);
  start_hip();
  open_copy("compressed", 2);
  CHECK_EQ(atexit(use_and_exit), 0);
  check_runs(used_in_main);
  exit(1);
}

TEST(an_exit_handler_can_first_use_an_early_library, "hip 6+", "passes bare") {
  used_at_exit = open_library("compressed");
  library used_in_main = open_copy("compressed", 1);
  start_hip();
  check_runs(used_in_main);
  CHECK_EQ(atexit(use_and_exit), 0);
  exit(1);
}

enum { COPIES = 24 };
static atomic_int copies_to_open;

static void *open_one_more_copy(void *unused) {
  open_copy("compressed", COPIES + copies_to_open++);
  return unused;
}

/* The bare runtimes have rare races of their own here, but only 6 has one that depends on who holds its lock.
 */
TEST(threads_that_never_called_hip_can_open_libraries_beside_first_uses, "hip 6") {
  start_hip();
  library opened[COPIES];
  for (int i = 0; i < COPIES; i++) opened[i] = open_copy("compressed", i);
  for (int i = 0; i < COPIES; i++) {
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, open_one_more_copy, NULL), 0);
    check_runs(opened[i]);
    CHECK_EQ(pthread_join(thread, NULL), 0);
  }
}

/* Routes to the runtime that pass the shim by. */

static void check_runs_through(void *(*find_launch)(void)) {
  int *out = new_output();
  library before[MOST_BUILDS];
  int count = 0;
  FOR_EACH_PACKED_BUILD(build) before[count++] = open_library(build);
  void *launch = find_launch();
  CHECK(launch == past_the_shim("hipLaunchKernel"));
  before[count++] = open_copy("compressed", 1);
  while (count--) {
    const compiled_library *symbols = before[count].symbols;
    *out = 0;
    CHECK_OK(USES[0].call(launch, symbols->next, NULL, out));
    CHECK_OK(hipDeviceSynchronize());
    CHECK_EQ(*out, COUNTER_START);
    CHECK_EQ(run_kernel(symbols->next), COUNTER_START + 1);
    close_library(before[count]);
  }
}

static void *from_extension(int flags, const char *function) {
  char path[4096] = {0};
  CHECK(readlink("/proc/self/exe", path, sizeof path - 16) > 0);
  void *extension = dlopen(strcat(path, ".bypass"), RTLD_NOW | flags);
  if (!extension) fail_at(__FILE__, __LINE__, "%s", dlerror());
  return ((void *(*)(void))dlsym(extension, function))();
}

static void *by_deep_binding(void) { return from_extension(RTLD_DEEPBIND, "linked_launch"); }
static void *by_next(void) { return from_extension(0, "next_launch"); }
static void *by_version(void) { return dlvsym(RTLD_DEFAULT, "hipLaunchKernel", "hip_4.2"); }

static void *by_glibcs_dlsym(void) {
  void *(*real_dlsym)(void *, const char *) = dlsym(dlopen("libc.so.6", RTLD_LAZY), "dlsym");
  return real_dlsym(dlopen("libamdhip64.so", RTLD_LAZY), "hipLaunchKernel");
}

TEST(a_library_opened_with_deepbind_can_launch, "hip 6+", "passes bare", "no asan") {
  check_runs_through(by_deep_binding);
}
TEST(a_launch_found_by_rtld_next_works, "hip 6+", "passes bare") { check_runs_through(by_next); }
TEST(a_launch_found_by_dlvsym_works, "hip 6+", "passes bare") { check_runs_through(by_version); }
TEST(a_launch_found_by_glibcs_own_dlsym_works, "hip 6+", "passes bare") {
  check_runs_through(by_glibcs_dlsym);
}

TEST(a_route_past_the_shim_can_be_taken_before_hip_starts, "hip 6+", "passes bare") {
  library opened[MOST_BUILDS];
  int count = 0;
  FOR_EACH_BUILD(build) opened[count++] = open_library(build);
  void *launch = by_version();
  CHECK_EQ(opened[0].parsed(), 0);
  int *out = new_output();
  while (count--) {
    CHECK_OK(USES[0].call(launch, opened[count].symbols->numbered(count + 1), NULL, out));
    CHECK_OK(hipDeviceSynchronize());
    CHECK_EQ(*out, count + 1);
    check_runs(opened[count]);
    close_library(opened[count]);
  }
}

TEST(a_route_past_the_shim_needs_no_temporary_directory, "hip 6+", "passes bare") {
  library opened = open_then_lose_the_temporary_directory();
  int *out = new_output();
  CHECK_OK(USES[0].call(by_version(), opened.symbols->answer, NULL, out));
  CHECK_OK(hipDeviceSynchronize());
  CHECK_EQ(*out, ANSWER_A);
}

/* After the exit has begun. */

static library closed_at_exit, kept_at_exit;

static void close_one_and_run_another(void) {
  CHECK_EQ(dlclose(closed_at_exit.handle), 0);
  check_runs(kept_at_exit);
  _exit(0);
}

TEST(an_exit_handler_can_close_a_library_with_a_managed_variable, "hip 6+", "passes bare") {
  kept_at_exit = open_library("plain");
  closed_at_exit = open_library("managed");
  start_hip();
  CHECK_EQ(atexit(close_one_and_run_another), 0);
  exit(1);
}

static void use_a_kernel_that_is_gone(void) {
  CHECK(hipFuncGetAttributes(&(hipFuncAttributes){0}, kept_at_exit.symbols->answer) != hipSuccess);
  _exit(0);
}

TEST(a_kernel_is_unknown_once_its_library_has_ended, "hip 6+", "passes bare") {
  start_hip();
  CHECK_EQ(atexit(use_a_kernel_that_is_gone), 0);
  kept_at_exit = open_library("plain");
  exit(1);
}

static void bypass_or_launch(int thread) { thread ? (void)by_version() : check_runs(kept_at_exit); }

TEST(a_route_past_the_shim_can_be_taken_beside_the_first_launch, "hip 7+", "passes bare") {
  for (int copy = 0; copy < COPIES; copy++) kept_at_exit = open_copy("plain", copy);
  run_threads(2, bypass_or_launch);
}

TEST(closing_a_library_after_an_early_route_past_the_shim_keeps_the_last_error, "hip 6+", "passes bare") {
  library opened = open_library("plain");
  by_version();
  CHECK_EQ(hipSetDevice(-1), hipErrorInvalidDevice);
  CHECK_EQ(dlclose(opened.handle), 0);
  CHECK_EQ(hipGetLastError(), hipErrorInvalidDevice);
}

TEST(asking_for_a_kernels_name_does_not_start_hip, "hip 7+", "passes bare") {
  CHECK(strstr(hipKernelNameRefByPtr(open_library("plain").symbols->answer, NULL), "answer"));
  setenv("HIP_VISIBLE_DEVICES", "-1", 1);
  CHECK_EQ(hipGetDeviceCount(&(int){0}), hipErrorNoDevice);
}
