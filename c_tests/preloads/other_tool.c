/* A preloaded tracer. It finds what it wraps by RTLD_NEXT or, with TOOL_OPENS_HIP, on HIP's handle. */
#include <dlfcn.h>
#include <unistd.h>

#include "harness.h"

int tool_loads, tool_unloads, tool_other_calls;

static void *in_hip(const char *name) {
  void *function = dlsym(getenv("TOOL_OPENS_HIP") ? dlopen("libamdhip64.so", RTLD_NOW) : RTLD_NEXT, name);
  CHECK(function);
  return function;
}

hipError_t hipModuleLoadData(hipModule_t *module, const void *code) {
  tool_loads++;
  return ((__typeof__(hipModuleLoadData) *)in_hip("hipModuleLoadData"))(module, code);
}

hipError_t hipModuleUnload(hipModule_t module) {
  tool_unloads++;
  return ((__typeof__(hipModuleUnload) *)in_hip("hipModuleUnload"))(module);
}

/* If the loader took the shim for the caller of dlsym, this would find itself. */
pid_t getppid(void) {
  tool_other_calls++;
  return ((__typeof__(getppid) *)dlsym(RTLD_NEXT, "getppid"))();
}
