/* A library that opens HIP itself, and keeps its functions in global pointers with HIP's names, as Orochi
 * does. */
#include <dlfcn.h>

int (*hipModuleLoad)(void **, const char *);
int (*hipModuleUnload)(void *);

int load_through_own_pointers(const char *path) {
  void *hip = dlopen("libamdhip64.so", RTLD_NOW), *module;
  hipModuleLoad = dlsym(hip, "hipModuleLoad");
  hipModuleUnload = dlsym(hip, "hipModuleUnload");
  int code = hipModuleLoad(&module, path);
  return code ? code : hipModuleUnload(module);
}
