/* Which fat binaries are held back, and that no program suffers for it. */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libraries.h"

static void check_runs(library opened) {
  CHECK_EQ(run_kernel(opened.symbols->answer), ANSWER_A);
  CHECK_EQ(run_kernel(opened.symbols->next), COUNTER_START);
  CHECK_EQ(run_kernel(opened.symbols->second), ANSWER_B);
}

static library open_held_back(const char *build) {
  library opened = open_library(build);
  CHECK_EQ(opened.parsed(), 0);
  return opened;
}

TEST(a_late_library_that_hip_would_unpack_costs_nothing_until_it_is_used, "hip 6+") {
  start_hip();
  FOR_EACH_PACKED_BUILD(build) {
    library opened = open_held_back(build);
    CHECK_EQ(run_kernel(opened.symbols->answer), ANSWER_A);
    CHECK_EQ(opened.parsed(), 1);
    CHECK_EQ(run_kernel(opened.symbols->second), ANSWER_B);
  }
}

TEST(a_late_library_with_nothing_to_unpack_is_registered_at_once, "passes bare") {
  start_hip();
  CHECK_EQ(open_library("plain").parsed(), 2);
}

TEST(an_early_library_is_registered_at_once_and_does_not_start_hip, "passes bare") {
  library opened[MOST_BUILDS];
  int count = 0;
  FOR_EACH_BUILD(build) opened[count++] = open_library(build);
  CHECK_EQ(opened[0].parsed(), 0);
  int *out = new_output();
  /* A placeholder would crash the runtime's own function, which is not even looked up in a way that shows. */
  __typeof__(hipLaunchKernel) *launch = past_the_shim("hipLaunchKernel");
  while (count--) {
    *out = 0;
    CHECK_OK(USES[0].call(launch, opened[count].symbols->answer, NULL, out));
    CHECK_OK(hipDeviceSynchronize());
    CHECK_EQ(*out, ANSWER_A);
  }
}

TEST(opening_a_library_keeps_the_last_error, "hip 6+", "passes bare") {
  CHECK_EQ(hipSetDevice(-1), hipErrorInvalidDevice);
  FOR_EACH_BUILD(build) open_library(build);
  CHECK_EQ(hipGetLastError(), hipErrorInvalidDevice);
}

static void check_nothing_is_held_back(const char *build) {
  start_hip();
  library opened = open_library(build);
  CHECK_EQ(opened.parsed(), 2);
  CHECK_EQ(run_kernel(opened.symbols->answer), ANSWER_A);
  close_library(opened);
}

TEST(holding_back_can_be_turned_off, "hip 6+", "HIPSHIM_DEFER=off") {
  check_nothing_is_held_back("compressed");
}
TEST(nothing_is_held_back_without_the_dlsym_hook, "hip 6+", "HIPSHIM_DLSYM=off") {
  check_nothing_is_held_back("compressed");
}
TEST(nothing_is_held_back_when_the_shim_is_disabled, "hip 6+", "HIPSHIM_DISABLE=1", "passes bare") {
  check_nothing_is_held_back("compressed");
}
TEST(nothing_is_held_back_if_hip_is_told_to_load_at_once, "hip 6+", "HIP_ENABLE_DEFERRED_LOADING=0") {
  check_nothing_is_held_back("complete");
}

TEST(settings_can_still_change_after_a_registration, "hip 6+") {
  int *out = new_output();
  library opened = open_held_back("compressed");
  setenv("HIPSHIM_DLSYM", "off", 1);
  setenv("HIPSHIM_LOG", "info", 1);
  CHECK(on_runtime_handle("hipLaunchKernel") != dlsym(RTLD_DEFAULT, "hipLaunchKernel"));
  CHECK_OK(USES[0].call(on_runtime_handle("hipLaunchKernel"), opened.symbols->answer, NULL, out));
  CHECK_OK(hipDeviceSynchronize());
  CHECK_EQ(*out, ANSWER_A);
  CHECK_EQ(run_kernel(opened.symbols->second), ANSWER_B);
  CHECK_MESSAGE("info[active]");
}

TEST(each_binary_has_its_events, "hip 6+", "HIPSHIM_LOG=debug") {
  start_hip();
  library opened = open_library("compressed");
  for (int round = 0; round < 2; round++) CHECK_EQ(run_kernel(opened.symbols->next), COUNTER_START + round);
  CHECK_EQ(run_kernel(opened.symbols->answer), ANSWER_A);
  open_library("rdc");
  CHECK_EQ(count_messages("debug[event]", "fat binary", "held back"), 2);
  CHECK_EQ(count_messages("debug[event]", "fat binary", "registered"), 1);
  CHECK_EQ(count_messages("debug[event]", "first use"), 1);
  CHECK_MESSAGE("debug[event]", "first use", "next");
}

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

TEST(a_route_past_the_shim_needs_no_temporary_directory, "hip 6+", "passes bare") {
  library opened = open_then_lose_the_temporary_directory();
  int *out = new_output();
  CHECK_OK(USES[0].call(by_version(), opened.symbols->answer, NULL, out));
  CHECK_OK(hipDeviceSynchronize());
  CHECK_EQ(*out, ANSWER_A);
}

TEST(other_lookups_past_the_shim_leave_binaries_held_back, "hip 6+") {
  start_hip();
  library opened = open_held_back("compressed");
  CHECK(dlvsym(RTLD_DEFAULT, "hipModuleLoad", "hip_4.2") && dlsym(RTLD_NEXT, "hipMalloc"));
  CHECK_EQ(opened.parsed(), 0);
}

TEST(the_dlopen_hook_keeps_the_callers_origin, "passes bare", "no asan") {
  CHECK(dlopen("$ORIGIN/libplain.so", RTLD_NOW));
}

/* .hip_fatbin in a writable segment, as in onnxruntime. */

static size_t resident_bytes(void) {
  size_t pages;
  FILE *file = fopen("/proc/self/statm", "r");
  CHECK_EQ(fscanf(file, "%*u %zu", &pages), 1);
  fclose(file);
  return pages * getpagesize();
}

static library open_without_reading(const char *build) {
  size_t before = resident_bytes();
  library opened = open_library(build);
  CHECK(resident_bytes() < before + BALLAST_BYTES / 2);
  return opened;
}

TEST(a_writable_fat_binary_is_not_read_at_its_registration, "passes bare") {
  CHECK_EQ(run_kernel(open_without_reading("writable").symbols->answer), ANSWER_A);
}

TEST(a_writable_fat_binary_is_held_back_like_any_other, "hip 6+") {
  start_hip();
  open_library("compressed"); /* this pages in some of comgr */
  library opened = open_without_reading("writable_compressed");
  CHECK_EQ(opened.parsed(), 0);
  CHECK_EQ(run_kernel(opened.symbols->answer), ANSWER_A);
}

TEST(a_kernel_that_a_large_held_back_binary_lacks_is_named, "hip 6+") {
  start_hip();
  const void *kernel = open_held_back("writable_compressed").symbols->missing_kernel;
  CHECK_EQ(hipOccupancyMaxActiveBlocksPerMultiprocessor(&(int){0}, kernel, 64, 0),
           hipErrorInvalidDeviceFunction);
  CHECK_MESSAGE("warn[kernel-not-found]", "host_only(int*)");
}
