/* An extension that links HIP, and gives out the hipLaunchKernel that it reaches. */
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>

void *linked_launch(void) { return hipLaunchKernel; }

void *next_launch(void) {
  void *volatile found = dlsym(RTLD_NEXT, "hipLaunchKernel"); /* a tail call would look from the caller */
  return found;
}
