/* A preload that drops every launch in the process in which `hipshim doctor` runs slices. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#include <stdlib.h>

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned x, unsigned y, unsigned z, unsigned block_x,
                                 unsigned block_y, unsigned block_z, unsigned shared, hipStream_t stream,
                                 void **arguments, void **extra) {
  __typeof__(hipModuleLaunchKernel) *next = dlsym(RTLD_NEXT, "hipModuleLaunchKernel");
  if (getenv("HIPSHIM_LAZY")) return hipSuccess;
  return next(function, x, y, z, block_x, block_y, block_z, shared, stream, arguments, extra);
}
