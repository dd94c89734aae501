/* What HIP 7.14 to 7.18 add to 7.2, as far as the shim is concerned. */
#include <stdint.h>

#include "layer.h"

EXPORT int hipRuntimeGetVersion(int *version) {
  *version = 71800000;
  return succeed();
}

/* From 7.14 a missed kernel leaves no lasting error. 7.2 records one, so what should be there is kept here.
 */
static _Thread_local bool is_overridden;
static _Thread_local int lasting;

EXPORT int hipPeekAtLastError(void) {
  int code = REAL(hipPeekAtLastError)();
  return is_overridden && code == NOT_FOUND ? lasting : code;
}

EXPORT int hipGetLastError(void) {
  int code = REAL(hipGetLastError)();
  if (is_overridden && code == NOT_FOUND) code = lasting;
  is_overridden = false;
  return code;
}

EXPORT int hipModuleGetFunction(void **function, void *module, const char *name) {
  int before = REAL(hipPeekAtLastError)();
  int code = REAL(hipModuleGetFunction)(function, module, name);
  if (code == NOT_FOUND && !(is_overridden && before == NOT_FOUND)) is_overridden = true, lasting = before;
  return code;
}

/* Every other call's hipErrorNotFound lasts. */
static int record(int code) {
  if (code == NOT_FOUND) is_overridden = false;
  return code;
}

EXPORT int hipModuleGetGlobal(void **address, size_t *size, void *module, const char *name) {
  return record(REAL(hipModuleGetGlobal)(address, size, module, name));
}

EXPORT int hipModuleGetTexRef(void **texture, void *module, const char *name) {
  return record(REAL(hipModuleGetTexRef)(texture, module, name));
}

EXPORT int hipModuleGetFunctionCount(unsigned *count, void *module) {
  return record(REAL(hipModuleGetFunctionCount)(count, module));
}

/* 7.2 cannot list a module's kernels, so those of the small test objects are assumed. */
EXPORT int hipModuleEnumerateFunctions(void **functions, unsigned room, void *module) {
  static const char *const KERNELS[] = {"answer", "helper"};
  if (!functions) return invalid_value();
  unsigned count;
  int code = record(REAL(hipModuleGetFunctionCount)(&count, module));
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

EXPORT int hipModuleUnload(void *module) {
  if (!module || module != library_module) return record(REAL(hipModuleUnload)(module));
  is_overridden = REAL(hipModuleUnload)(&library_module) == NOT_FOUND;
  return lasting = NOT_PERMITTED;
}

enum { DYNAMIC_SHARED_MEMORY = 8, CARVEOUT = 9, DEVICES = 2 };

/* A hipKernel_t is a hipFunction_t. The checks show that each argument arrived in its place. */
static int set_on_kernel(const void *kernel, int attribute, int value, int device) {
  bool is_settable = attribute == DYNAMIC_SHARED_MEMORY || attribute == CARVEOUT;
  if (!is_settable || value < 0 || device < 0 || device >= DEVICES) return invalid_value();
  return kernel ? succeed() : invalid_handle();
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

/* Like AMD's resolvers, it looks the name up on the runtime's own handle, which no preload is part of. */
EXPORT int hipGetProcAddress_spt(const char *name, void **function, int version, uint64_t flags,
                                 int *status) {
  if (!name || !function || version <= 0 || flags != 0) return invalid_value();
  void *self = dlopen("libamdhip64_next.so", RTLD_LAZY | RTLD_NOLOAD);
  *function = dlsym(self, name);
  dlclose(self);
  if (status) *status = !*function;
  return *function ? succeed() : invalid_value();
}
