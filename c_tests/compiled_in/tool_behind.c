/* A tool behind hipshim. It takes registrations, and plays a runtime that reads kpack wrappers, whose archive
 * is the image itself. It finds the runtime's launch with dlsym, which gives it hipshim's. */
#include <dlfcn.h>

#include "harness.h"

typedef struct {
  unsigned magic, version;
  void *image, *reserved;
} wrapper;

int launches_seen;

void **__hipRegisterFatBinary(const wrapper *given) {
  void **(*next)(const wrapper *) = dlsym(RTLD_NEXT, "__hipRegisterFatBinary");
  return next(&(wrapper){0x48495046, given->version, given->image, NULL});
}

hipError_t hipLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
                           hipStream_t stream) {
  launches_seen++;
  __typeof__(hipLaunchKernel) *found = dlsym(dlopen("libamdhip64.so", RTLD_LAZY), "hipLaunchKernel");
  return found(kernel, grid, block, arguments, shared, stream);
}
