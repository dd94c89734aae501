/* HRX dereferences any module handle but NULL. Here a handle is a page that holds HIP's own, and that the
 * unload makes unreadable, so any later use is sure to crash. */
#include <sys/mman.h>

#include "layer.h"

EXPORT int hipHALDeinit(void) { return SUCCESS; }

static int wrap(int code, void **out) {
  if (code != SUCCESS) return code;
  void **page = mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *page = *out;
  *out = page;
  return SUCCESS;
}

static void *unwrap(void *module) { return module ? *(void **)module : NULL; }

EXPORT int hipModuleLoad(void **out, const char *path) { return wrap(REAL(hipModuleLoad)(out, path), out); }

EXPORT int hipModuleLoadDataEx(void **out, const void *image, unsigned count, int *options, void **values) {
  if (count > 0 && !(options && values)) return invalid_value();
  return wrap(REAL(hipModuleLoadData)(out, image), out);
}

/* HRX calls its own export here, and so a preload's. */
EXPORT int hipModuleLoadData(void **out, const void *image) {
  return hipModuleLoadDataEx(out, image, 0, NULL, NULL);
}

EXPORT int hipModuleLoadFatBinary(void **out, const void *image) {
  return wrap(REAL(hipModuleLoadFatBinary)(out, image), out);
}

EXPORT int hipModuleUnload(void *module) {
  int code = REAL(hipModuleUnload)(unwrap(module));
  if (code == SUCCESS) mprotect(module, sizeof(void *), PROT_NONE);
  return code;
}

EXPORT int hipModuleGetFunction(void **function, void *module, const char *name) {
  return REAL(hipModuleGetFunction)(function, unwrap(module), name);
}

EXPORT int hipModuleGetGlobal(void **address, size_t *size, void *module, const char *name) {
  return REAL(hipModuleGetGlobal)(address, size, unwrap(module), name);
}

EXPORT int hipModuleGetTexRef(void **texture, void *module, const char *name) {
  return REAL(hipModuleGetTexRef)(texture, unwrap(module), name);
}

EXPORT int hipModuleGetFunctionCount(unsigned *count, void *module) {
  return REAL(hipModuleGetFunctionCount)(count, unwrap(module));
}
