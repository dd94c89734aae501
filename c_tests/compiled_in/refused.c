/* Launches of compiled-in kernels that the runtime refuses are explained. */
#include <dlfcn.h>

#include "libraries.h"

static void launch_bounded_twice(unsigned threads, unsigned shared_bytes, hipError_t expected) {
  void (*launch)(int *, unsigned, unsigned) = dlsym(open_library("refused").handle, "launch_bounded");
  for (int round = 0; round < 2; round++) {
    launch(new_output(), threads, shared_bytes);
    CHECK_EQ(hipGetLastError(), expected);
  }
}

TEST(each_limit_is_named_once_with_a_short_name, "hip 7+") {
  static const char NAME[] = "\"bounded<a_policy_with_a_very_long_name<float> >\"";
  launch_bounded_twice(2048, 0, hipErrorInvalidConfiguration);
  CHECK_EQ(count_messages("warn[launch-limit]", "2048 threads", "device's limit of 1024", NAME), 1);
  launch_bounded_twice(64, 0, hipSuccess);
  launch_bounded_twice(256, 0, hipErrorLaunchFailure);
  CHECK_EQ(count_messages("warn[launch-limit]", "256 threads", "kernel's limit of 128", NAME), 1);
  launch_bounded_twice(64, 1 << 20, hipErrorInvalidValue);
  CHECK_EQ(count_messages("warn[launch-limit]", "1048576 bytes", NAME), 1);
}

TEST(printf_without_pcie_atomics_is_named, "hip 7+", "SIMGPU_ATOMICS=0") {
  if (!simulated()) skip("it needs a GPU without them");
  void (*launch)(int *) = dlsym(open_library("refused").handle, "launch_printing");
  launch(new_output());
  CHECK_EQ(hipGetLastError(), hipErrorIllegalState);
  CHECK_MESSAGE("warn[no-atomics]: device 0 has no PCIe atomics", "\"printing(int*)\"");
}

static void check_remedy(const char *remedy) {
  if (!simulated()) skip("it needs GPUs of other kinds");
  start_hip();
  launch_bounded_twice(64, 0, hipErrorInvalidDeviceFunction);
  CHECK_EQ(count_messages("warn[wrong-arch]: " LIBRARY_DIR "/librefused.so has code for", remedy), 1);
}

TEST(an_override_is_offered_within_a_family, "hip 7+", "SIMGPU_TARGETS=gfx1036", "HIPSHIM_BAD_LAUNCH=error") {
  check_remedy("; set HSA_OVERRIDE_GFX_VERSION=10.3.0, or else install");
}

TEST(no_override_is_offered_outside_it, "hip 7+", "SIMGPU_TARGETS=gfx1100", "HIPSHIM_BAD_LAUNCH=error") {
  check_remedy("; install a build for gfx1100");
}

TEST(code_that_needs_xnack_names_its_variable, "hip 7+", "SIMGPU_TARGETS=gfx942:sramecc+:xnack-",
     "HIPSHIM_BAD_LAUNCH=error") {
  check_remedy("; set HSA_XNACK=1");
}

TEST(an_override_of_one_gpu_is_named, "hip 7+", "SIMGPU_TARGETS=gfx1036", "HSA_OVERRIDE_GFX_VERSION_1=10.3.6",
     "HIPSHIM_BAD_LAUNCH=error") {
  check_remedy("; unset HSA_OVERRIDE_GFX_VERSION_1=10.3.6");
}
