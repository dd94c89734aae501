/* A launch that only counts, preloaded behind the shim. A real one varies by far more than the shim adds. */
#include <hip/hip_runtime_api.h>

unsigned long null_launches;

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                 unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                                 hipStream_t stream, void **arguments, void **extra) {
  null_launches++;
  return hipSuccess;
}

extern __typeof__(hipModuleLaunchKernel) null_launch __attribute__((alias("hipModuleLaunchKernel")));
