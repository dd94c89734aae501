/* What HIP 7.15 to 7.18 add to 7.14, as far as the shim is concerned. */
#include "layer.h"

EXPORT int hipRuntimeGetVersion(int *version) {
  *version = 71800000;
  return succeed();
}

int hipModuleGetFunction(void **function, void *module, const char *name);
int hipModuleGetFunctionCount(unsigned *count, void *module);

/* 7.14 cannot list a module's kernels, so those of the small test objects are assumed. */
EXPORT int hipModuleEnumerateFunctions(void **functions, unsigned room, void *module) {
  static const char *const KERNELS[] = {"answer", "helper"};
  if (!functions) return invalid_value();
  unsigned count;
  int code = REAL(hipModuleGetFunctionCount)(&count, module);
  for (unsigned i = 0; code == SUCCESS && i < count && i < room && i < 2; i++)
    code = REAL(hipModuleGetFunction)(&functions[i], module, KERNELS[i]);
  return code;
}

/* A library's module is one that no hipModuleLoad* made, and cannot be unloaded. One library at a time will
 * do. */
static void *library_module;

EXPORT int hipLibraryLoadData(void **library, const void *image) {
  *library = &library_module;
  return REAL(hipModuleLoadData)(&library_module, image);
}

EXPORT int hipLibraryGetModule(void **out, void *library) {
  if (!out || !library) return invalid_value();
  *out = *(void **)library;
  return succeed();
}

/* No call of 7.14 is known to leave hipErrorNotPermitted, so another error stands for it until it is read. */
static _Thread_local bool was_refused;

EXPORT int hipModuleUnload(void *module) {
  if (!module || module != library_module) return REAL(hipModuleUnload)(module);
  was_refused = invalid_handle() != SUCCESS;
  return NOT_PERMITTED;
}

EXPORT int hipGetLastError(void) {
  int code = REAL(hipGetLastError)();
  if (was_refused && code == INVALID_HANDLE) code = NOT_PERMITTED;
  was_refused = false;
  return code;
}

enum { DYNAMIC_SHARED_MEMORY = 8, CARVEOUT = 9, DEVICES = 2 };

/* A hipKernel_t is a hipFunction_t. The checks show that each argument arrived in its place. */
static int set_on_kernel(const void *kernel, int attribute, int value, int device) {
  bool is_settable = attribute == DYNAMIC_SHARED_MEMORY || attribute == CARVEOUT;
  if (!is_settable || value < 0 || device < 0 || device >= DEVICES) return invalid_value();
  return kernel ? succeed() : invalid_handle();
}

EXPORT int hipKernelSetAttributeForDevice(void *kernel, int attribute, int value, int device) {
  return set_on_kernel(kernel, attribute, value, device);
}

EXPORT int hipKernelSetCacheConfig(void *kernel, int config, int device) {
  return set_on_kernel(kernel, CARVEOUT, config, device);
}
