/* Like AMD's, these look the name up on the runtime's own handle, which no preload is part of. */
#include <stdint.h>

#include "layer.h"

enum { FOUND = 0, SYMBOL_NOT_FOUND = 1 };

static int resolve(const char *name, void **function, uint64_t flags, int *status) {
  if (!name || !*name || !function || flags != 0) return finish(INVALID_VALUE);
  void *self = dlopen("libamdhip64.so.7", RTLD_LAZY | RTLD_NOLOAD);
  *function = dlsym(self, name);
  dlclose(self);
  if (status) *status = *function ? FOUND : SYMBOL_NOT_FOUND;
  return finish(*function ? SUCCESS : INVALID_VALUE);
}

EXPORT int hipGetProcAddress(const char *name, void **function, int version, uint64_t flags, int *status) {
  return version > 0 ? resolve(name, function, flags, status) : finish(INVALID_VALUE);
}

EXPORT int hipGetProcAddress_spt(const char *name, void **function, int version, uint64_t flags,
                                 int *status) {
  return version > 0 ? resolve(name, function, flags, status) : finish(INVALID_VALUE);
}

EXPORT int hipGetDriverEntryPoint(const char *name, void **function, uint64_t flags, int *status) {
  return resolve(name, function, flags, status);
}

EXPORT int hipGetDriverEntryPoint_spt(const char *name, void **function, uint64_t flags, int *status) {
  return resolve(name, function, flags, status);
}
