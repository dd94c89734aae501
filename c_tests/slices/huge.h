/* The module of 12 MB that the tests of the default use. */
#include "harness.h"

/* Before its first slice comes the reserve's load. */
enum { KERNELS = 200, MOST_SLICES = 5, RESERVE_LOADS = 1, RESERVE_BYTES = 8 << 20, KERNEL_BYTES = 64 << 10 };

static inline hipModule_t load_huge(void) {
  return load_path(hip_major() < 6 ? KERNEL_PATH("huge.bundle") : KERNEL_PATH("huge.v2.zstd"));
}

static inline void run_kernels(hipModule_t module, int first, int last) {
  for (int number = first; number <= last; number++) CHECK_EQ(run(numbered(module, number)), number);
}
