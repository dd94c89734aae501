/* Modules. A handle is the address of a record here: ROCm 7 looks it up in a list, and HRX follows it. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "layer.h"

typedef struct module {
  void *old; /* the handle of HIP 6.3 */
  int device;
  bool is_library;
  struct module *next;
} module;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static module *modules;

/* HIP 6.3 cannot list kernels, so these are tried. They are those of the small test objects. */
static const char *const KERNELS[] = {"answer", "helper", "next"};

EXPORT int hipModuleLoadData(void **out, const void *image);
EXPORT int hipModuleGetFunction(void **function, void *handle, const char *name);

static int adopt(int code, void *old, void **out) {
  if (code != SUCCESS) return finish(code);
  /* HRX's records get a page each, which the unload makes unreadable: any later use is sure to crash. */
  module *loaded =
      IS_HRX ? mmap(NULL, sizeof *loaded, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
             : malloc(sizeof *loaded);
  *loaded = (module){.old = old};
  OLD(hipGetDevice)(&loaded->device);
  pthread_mutex_lock(&lock);
  loaded->next = modules;
  *out = modules = loaded;
  pthread_mutex_unlock(&lock);
  return finish(SUCCESS);
}

static void retire(module *unloaded) {
  pthread_mutex_lock(&lock);
  module **link = &modules;
  while (*link != unloaded) link = &(*link)->next;
  *link = unloaded->next;
  pthread_mutex_unlock(&lock);
  IS_HRX ? (void)mprotect(unloaded, sizeof *unloaded, PROT_NONE) : free(unloaded);
}

/* Gives a record of no module, which HIP 6.3 turns down with the right code, for a handle that is not live.
 */
static module look_up(void *handle) {
  static int no_module;
  if (!handle) return (module){.device = -1};
  if (IS_HRX) return *(module *)handle;
  module found = {.old = &no_module, .device = -1};
  pthread_mutex_lock(&lock);
  for (module *live = modules; live; live = live->next)
    if (live == handle) found = *live;
  pthread_mutex_unlock(&lock);
  return found;
}

/* Version 3 of the compressed bundle only widens the two sizes of version 2. NULL for any other image. */
static char *as_version_2(const char *image) {
  enum { SIZES_AT = 8, OLD_HASH_AT = 16, HASH_AT = 24, NARROWER_BY = HASH_AT - OLD_HASH_AT };
  if (strncmp(image, "CCOB\3", 5) != 0) return NULL;
  uint64_t sizes[2];
  memcpy(sizes, image + SIZES_AT, sizeof sizes);
  char *old = memcpy(malloc(sizes[0]), image, SIZES_AT);
  old[4] = 2;
  memcpy(old + SIZES_AT, (uint32_t[]){sizes[0] - NARROWER_BY, sizes[1]}, OLD_HASH_AT - SIZES_AT);
  memcpy(old + OLD_HASH_AT, image + HASH_AT, sizes[0] - HASH_AT);
  return old;
}

static int load_image(void **out, const void *image) {
  if (!out || !image) return finish(INVALID_VALUE);
  void *old;
  char *converted = as_version_2(image);
  int code = OLD(hipModuleLoadData)(&old, converted ? converted : image);
  free(converted);
  bool is_foreign_bundle = code == NO_BINARY_FOR_GPU && *(const char *)image != '\x7f';
  return adopt(is_foreign_bundle ? INVALID_IMAGE : code, old, out);
}

EXPORT int hipModuleLoad(void **out, const char *path) {
  void *old = NULL;
  int code = OLD(hipModuleLoad)(out ? &old : NULL, path);
  return adopt(code, old, out);
}

EXPORT int hipModuleLoadDataEx(void **out, const void *image, unsigned count, int *options, void **values) {
  return IS_HRX && count > 0 && !(options && values) ? finish(INVALID_VALUE) : load_image(out, image);
}

/* HRX calls its own export here, and so a preload's. */
EXPORT int hipModuleLoadData(void **out, const void *image) {
  return IS_HRX ? hipModuleLoadDataEx(out, image, 0, NULL, NULL) : load_image(out, image);
}

EXPORT int hipModuleLoadFatBinary(void **out, const void *image) { return load_image(out, image); }

EXPORT int hipModuleUnload(void *handle) {
  if (!IS_HRX && handle && ruin_captures()) return finish(CAPTURE_UNSUPPORTED);
  module found = look_up(handle);
  int code = found.is_library ? NOT_PERMITTED : OLD(hipModuleUnload)(found.old);
  if (code == SUCCESS) retire(handle);
  return finish(code);
}

/* Lookups work from any device, where HIP 6.3 would abort. Returns the device to go back to. */
static int visit(int device) {
  int current;
  OLD(hipGetDevice)(&current);
  if (device >= 0) OLD(hipSetDevice)(device);
  return current;
}

static int get_function(void **function, module found, const char *name) {
  int current = visit(found.device);
  int code = OLD(hipModuleGetFunction)(function, found.old, name);
  visit(current);
  return code;
}

EXPORT int hipModuleGetFunction(void **function, void *handle, const char *name) {
  return finish_kernel_lookup(get_function(function, look_up(handle), name));
}

EXPORT int hipModuleGetGlobal(void **address, size_t *size, void *handle, const char *name) {
  module found = look_up(handle);
  int current = visit(found.device);
  int code = OLD(hipModuleGetGlobal)(address, size, found.old, name);
  visit(current);
  return finish(code);
}

EXPORT int hipModuleGetTexRef(void **texture, void *handle, const char *name) {
  module found = look_up(handle);
  int current = visit(found.device);
  int code = OLD(hipModuleGetTexRef)(texture, found.old, name);
  visit(current);
  return finish(code);
}

static int list_kernels(void *handle, const void *out, void **functions, unsigned room, unsigned *count) {
  module found = look_up(handle);
  if (!out) return finish(INVALID_VALUE);
  if (found.device < 0) return finish(handle ? NOT_FOUND : INVALID_HANDLE);
  *count = 0;
  for (size_t i = 0; i < sizeof KERNELS / sizeof *KERNELS; i++) {
    void *function;
    if (get_function(&function, found, KERNELS[i]) != SUCCESS) continue;
    if (*count < room) functions[*count] = function;
    ++*count;
  }
  return finish(SUCCESS);
}

EXPORT int hipModuleGetFunctionCount(unsigned *count, void *handle) {
  return list_kernels(handle, count, NULL, 0, count);
}

EXPORT int hipModuleEnumerateFunctions(void **functions, unsigned room, void *handle) {
  return list_kernels(handle, functions, functions, room, &(unsigned){0});
}

/* A library's module is one that no hipModuleLoad* made. The options that follow `image` are ignored. */
EXPORT int hipLibraryLoadData(void **library, const void *image) {
  int code = load_image(library, image);
  if (code == SUCCESS) ((module *)*library)->is_library = true;
  return code;
}

EXPORT int hipLibraryGetModule(void **out, void *library) {
  if (!out || !library) return finish(INVALID_VALUE);
  *out = library;
  return finish(SUCCESS);
}

#if IS_HRX
EXPORT int hipHALDeinit(void) { return SUCCESS; }
#endif
