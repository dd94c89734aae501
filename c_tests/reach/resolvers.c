/* The functions that ROCm 7 adds beside hipGetProcAddress, over a runtime that has only that.
 * Like AMD's, they give out the runtime's own functions. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>

enum { SUCCESS = 0, INVALID_VALUE = 1 };

static int resolve(const char *name, void **function, int *status) {
  *function = dlvsym(RTLD_DEFAULT, name, "hip_4.2");
  if (status) *status = *function == 0;
  return *function ? SUCCESS : INVALID_VALUE;
}

int hipGetProcAddress_spt(const char *name, void **function, int version, uint64_t flags, int *status) {
  return version == 600 && flags == 0 ? resolve(name, function, status) : INVALID_VALUE;
}

int hipGetDriverEntryPoint(const char *name, void **function, uint64_t flags, int *status) {
  return flags == 0 ? resolve(name, function, status) : INVALID_VALUE;
}

int hipGetDriverEntryPoint_spt(const char *name, void **function, uint64_t flags, int *status) {
  return flags == 0 ? resolve(name, function, status) : INVALID_VALUE;
}
