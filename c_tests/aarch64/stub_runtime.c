/* As much of libamdhip64 as shows which calls arrive, and with what. */
#include "check.h"

#define WORD(argument) ((uintptr_t)(argument))

stub_state stub;

void __hipPopCallConfiguration(void) {}

hipError_t hipGetDevice(int *device) {
  *device = 0;
  return hipSuccess;
}

static hipError_t load(hipModule_t *module) {
  if (stub.during_load) stub.during_load();
  stub.loads++;
  stub.live++;
  *module = malloc(1);
  return hipSuccess;
}

hipError_t hipModuleLoad(hipModule_t *module, const char *path) {
  return path ? load(module) : hipErrorInvalidValue;
}

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
  return memcmp(image, "\177ELF", 4) == 0 ? load(module) : hipErrorInvalidImage;
}

hipError_t hipModuleLoadFatBinary(hipModule_t *module, const void *image) {
  return hipModuleLoadData(module, image);
}

hipError_t hipModuleLoadDataEx(hipModule_t *module, const void *image, unsigned count, hipJitOption *options,
                               void **values) {
  uintptr_t arguments[] = {count, WORD(options), WORD(values)};
  memcpy(stub.arguments, arguments, sizeof arguments);
  return hipModuleLoadData(module, image);
}

hipError_t hipModuleUnload(hipModule_t module) {
  stub.live--;
  free(module);
  return hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name) {
  *function = (hipFunction_t)module;
  return strcmp(name, "answer") == 0 ? hipSuccess : hipErrorNotFound;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                                 unsigned by, unsigned bz, unsigned shared, hipStream_t stream, void **values,
                                 void **extra) {
  uintptr_t arguments[] = {WORD(function), gx,           gy,           gz,         bx, by, bz,
                           shared,         WORD(stream), WORD(values), WORD(extra)};
  memcpy(stub.arguments, arguments, sizeof arguments);
  return hipSuccess;
}
