/* ROCm 7 has two error slots. One outlives successful calls, and the other follows every call.
 * A call that this library does not wrap changes neither. */
#include <stdlib.h>

#include "layer.h"

static _Thread_local int last_failure, last_call;

int finish(int code) {
  if (code != SUCCESS && code != NOT_READY) last_failure = code;
  return last_call = code;
}

/* From 7.14 a missing kernel leaves the lasting slot alone. */
int finish_kernel_lookup(int code) {
  return code == NOT_FOUND && getenv("LIKE_ROCM_7_14") ? (last_call = code) : finish(code);
}

static int take(int *slot) {
  int code = *slot;
  *slot = SUCCESS;
  return code;
}

EXPORT int hipGetLastError(void) { return take(&last_failure); }
EXPORT int hipExtGetLastError(void) { return take(&last_call); }
EXPORT int hipPeekAtLastError(void) { return last_call = last_failure; }

EXPORT int hipRuntimeGetVersion(int *version) {
  *version = getenv("LIKE_ROCM_7_14") ? 71400000 : 70100000;
  return finish(SUCCESS);
}

#define RECORDED(name, parameters, arguments)                                                                \
  EXPORT int name parameters { return finish(OLD(name) arguments); }

RECORDED(hipGetDevice, (int *device), (device))
RECORDED(hipSetDevice, (int device), (device))
RECORDED(hipGetDevicePropertiesR0600, (void *properties, int device), (properties, device))
RECORDED(hipMalloc, (void **block, size_t size), (block, size))
RECORDED(hipMemcpy, (void *to, const void *from, size_t size, int kind), (to, from, size, kind))
RECORDED(hipStreamQuery, (void *stream), (stream))
RECORDED(hipStreamSynchronize, (void *stream), (stream))
RECORDED(hipFuncSetAttribute, (void *function, int attribute, int value), (function, attribute, value))
RECORDED(hipFuncSetCacheConfig, (void *function, int config), (function, config))
RECORDED(hipModuleLaunchKernel,
         (void *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
          unsigned shared, void *stream, void **arguments, void **extra),
         (function, gx, gy, gz, bx, by, bz, shared, stream, arguments, extra))

enum { DYNAMIC_SHARED_MEMORY = 8, CARVEOUT = 9, DEVICES = 2 };

/* A hipKernel_t is a hipFunction_t. The checks show that each argument arrived in its place. */
static int set_on_kernel(const void *kernel, int attribute, int value, int device) {
  bool is_settable = attribute == DYNAMIC_SHARED_MEMORY || attribute == CARVEOUT;
  if (!is_settable || value < 0 || device < 0 || device >= DEVICES) return finish(INVALID_VALUE);
  return finish(kernel ? SUCCESS : INVALID_HANDLE);
}

EXPORT int hipKernelSetAttribute(int attribute, int value, void *kernel, int device) {
  return set_on_kernel(kernel, attribute, value, device);
}

EXPORT int hipKernelSetAttributeForDevice(void *kernel, int attribute, int value, int device) {
  return set_on_kernel(kernel, attribute, value, device);
}

EXPORT int hipKernelSetCacheConfig(void *kernel, int config, int device) {
  return set_on_kernel(kernel, CARVEOUT, config, device);
}
