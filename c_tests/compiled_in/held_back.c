/* Which fat binaries are held back. */
#include <dlfcn.h>
#include <unistd.h>

#include "libraries.h"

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
