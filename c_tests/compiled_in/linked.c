/* The shim is linked ahead of HIP, and the kernels are in the program itself. */
#include "harness.h"
#include "library.h"

extern const compiled_library library;
int parsed_binaries(void);

TEST(the_programs_own_kernels_are_deferred) {
  int *out;
  CHECK_OK(hipHostMalloc((void **)&out, sizeof *out, hipHostMallocDefault));
  CHECK_EQ(parsed_binaries(), 0);
  library.launch(out, NULL);
  CHECK_OK(hipDeviceSynchronize());
  CHECK_EQ(*out, FILLED);
  CHECK_EQ(parsed_binaries(), 1);
}

TEST(a_program_for_other_gpus_is_named, "hip 6+", "SIMGPU_TARGETS=gfx1100,gfx1100") {
  if (!simulated()) skip("it needs a GPU of another kind");
  library.launch(NULL, NULL);
  CHECK_EQ(hipGetLastError(), hipErrorInvalidDeviceFunction);
  CHECK_MESSAGE("warn[wrong-arch]", "compiled_in_linked", "demo::fill<7>", "gfx1100");
}
