/* A library over the real runtime, which makes that look like a release that hipshim does not know. */
#include <dlfcn.h>
#include <stdlib.h>

#ifdef NEW_FUNCTION

int hipLaunchKernelInSomeNewWay(const void *kernel) { return kernel == NULL; }

#else

/* Its handles lead to the real ones, but are not themselves the address of the parsed binary's pointer. */
typedef struct {
  void *first_field, **real;
} handle;

void *__hipRegisterFatBinary(const void *wrapper) {
  static void *(*real)(const void *);
  static void *other_fields[64];
  if (!real) real = dlvsym(RTLD_NEXT, "__hipRegisterFatBinary", "hip_4.2");
  handle *made = malloc(sizeof *made);
  *made = (handle){other_fields, real(wrapper)};
  return made;
}

void __hipRegisterFunction(handle *binary, void *address, void *host_name, void *name, unsigned limit,
                           void *thread, void *block, void *block_size, void *grid_size, void *warp_size) {
  void (*real)(void *, void *, void *, void *, unsigned, void *, void *, void *, void *, void *) =
      dlvsym(RTLD_NEXT, "__hipRegisterFunction", "hip_4.2");
  real(binary->real, address, host_name, name, limit, thread, block, block_size, grid_size, warp_size);
}

void __hipRegisterVar(void) {}
void __hipUnregisterFatBinary(void) {}

#endif
