/* A tool behind hipshim. It takes registrations, and finds the runtime's launch with dlsym, which gives it
 * hipshim's. */
#include <dlfcn.h>

#include "harness.h"

int launches_seen;

void **__hipRegisterFatBinary(const void *wrapper) {
  void **(*next)(const void *) = dlsym(RTLD_NEXT, "__hipRegisterFatBinary");
  return next(wrapper);
}

hipError_t hipLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
                           hipStream_t stream) {
  launches_seen++;
  __typeof__(hipLaunchKernel) *found = dlsym(dlopen("libamdhip64.so", RTLD_LAZY), "hipLaunchKernel");
  return found(kernel, grid, block, arguments, shared, stream);
}
