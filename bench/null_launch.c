/* Launches that do nothing, preloaded behind the shim. A real one varies by far more than the shim adds. */
#include <hip/hip_runtime_api.h>

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                 unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                                 hipStream_t stream, void **arguments, void **extra) {
  return hipSuccess;
}

hipError_t hipLaunchKernel(const void *address, dim3 grid, dim3 block, void **arguments, size_t shared_bytes,
                           hipStream_t stream) {
  return hipSuccess;
}

extern __typeof__(hipModuleLaunchKernel) null_module_launch __attribute__((alias("hipModuleLaunchKernel")));
extern __typeof__(hipLaunchKernel) null_launch __attribute__((alias("hipLaunchKernel")));
