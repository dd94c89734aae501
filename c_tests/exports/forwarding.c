/* The exports that only pass their arguments on. */
#include <dlfcn.h>

#include "harness.h"

static hipFunction_t shared_function(void) {
  hipFunction_t function = function_of(load(read_kernel("a.hsaco")), "answer");
  CHECK(function_of(load(read_kernel("a.hsaco")), "answer") == function);
  return function;
}

TEST(occupancy_calls_are_forwarded) {
  hipFunction_t function = shared_function();
  int got[6] = {0};
  int bare[6] = {0};
  CHECK_OK(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(got, function, 128, 8192));
  CHECK_OK(BARE(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor)(bare, function, 128, 8192));
  CHECK_OK(hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(got + 1, function, 256, 0, 0));
  CHECK_OK(BARE(hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags)(bare + 1, function, 256, 0, 0));
  CHECK_OK(hipModuleOccupancyMaxPotentialBlockSize(got + 2, got + 3, function, 0, 512));
  CHECK_OK(BARE(hipModuleOccupancyMaxPotentialBlockSize)(bare + 2, bare + 3, function, 0, 512));
  CHECK_OK(hipModuleOccupancyMaxPotentialBlockSizeWithFlags(got + 4, got + 5, function, 0, 128, 0));
  CHECK_OK(BARE(hipModuleOccupancyMaxPotentialBlockSizeWithFlags)(bare + 4, bare + 5, function, 0, 128, 0));
  for (size_t i = 0; i < COUNT_OF(got); i++) {
    CHECK(got[i] > 0);
    CHECK_EQ(got[i], bare[i]);
  }
}

TEST(a_launch_passes_on_its_last_argument) {
  int *out;
  size_t size = sizeof out;
  CHECK_OK(hipMalloc((void **)&out, sizeof *out));
  void *extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &out, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   HIP_LAUNCH_PARAM_END};
  CHECK_OK(hipModuleLaunchKernel(shared_function(), 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra));
  CHECK_EQ(read_device_int(out), ANSWER_A);
}

/* HIP 5's headers lack these. */
typedef hipError_t cooperative_launch(hipFunction_t, unsigned, unsigned, unsigned, unsigned, unsigned,
                                      unsigned, unsigned, hipStream_t, void **);
typedef hipError_t multi_device_launch(void *launches, unsigned count, unsigned flags);

TEST(cooperative_launches_behave_as_they_do_bare, "hip 6+") {
  hipFunction_t function = shared_function();
  int *out;
  void *arguments[] = {&out};
  CHECK_OK(hipMalloc((void **)&out, sizeof *out));
  cooperative_launch *ours = dlsym(RTLD_DEFAULT, "hipModuleLaunchCooperativeKernel");
  cooperative_launch *bare = dlvsym(RTLD_DEFAULT, "hipModuleLaunchCooperativeKernel", "hip_5.5");
  CHECK(ours != bare);
  for (unsigned block = 0; block < 2; block++)
    CHECK_EQ(ours(function, 1, 1, 1, 1, 1, block, 0, NULL, arguments),
             bare(function, 1, 1, 1, 1, 1, block, 0, NULL, arguments));
  CHECK_OK(hipDeviceSynchronize());

  multi_device_launch *ours_multi = dlsym(RTLD_DEFAULT, "hipModuleLaunchCooperativeKernelMultiDevice");
  CHECK_EQ(ours_multi(NULL, 1, 0), hipErrorInvalidValue);
  CHECK_EQ(hipGetLastError(), hipErrorInvalidValue);
}
