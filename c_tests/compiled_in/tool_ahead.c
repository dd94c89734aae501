/* A tool ahead of hipshim that takes launches straight to the runtime. */
#include "harness.h"

hipError_t hipLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
                           hipStream_t stream) {
  return BARE(hipLaunchKernel)(kernel, grid, block, arguments, shared, stream);
}
