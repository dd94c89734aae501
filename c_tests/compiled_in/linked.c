/* The shim is linked ahead of HIP, and the kernels are in the program itself. */
#include "harness.h"
#include "library.h"

extern const compiled_library library;

TEST(the_programs_own_kernels_run) {
  int *out;
  CHECK_OK(hipHostMalloc((void **)&out, sizeof *out, hipHostMallocDefault));
  library.launch(out, NULL);
  CHECK_OK(hipDeviceSynchronize());
  CHECK_EQ(*out, FILLED);
}

TEST(a_program_for_other_gpus_is_named, "hip 6+", "SIMGPU_TARGETS=gfx1100,gfx1100",
     "HIPSHIM_BAD_LAUNCH=error") {
  if (!simulated()) skip("it needs a GPU of another kind");
  library.launch(NULL, NULL);
  hipError_t code = hipGetLastError();
  CHECK_EQ(code, hip_at_least(7, 14) ? hipErrorInvalidImage : hipErrorInvalidDeviceFunction);
  CHECK_MESSAGE("warn[wrong-arch]", "compiled_in_linked", "demo::fill<7>", "gfx1100");
}
