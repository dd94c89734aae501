/* What registering compiled-in kernels costs. */
#include <dlfcn.h>

#include "bench.h"

void **__hipRegisterFatBinary(const void *wrapper);
void __hipRegisterFunction(void **binary, const void *address, const char *function, const char *name,
                           unsigned thread_limit, void *, void *, void *, void *, int *);

/* Copies of a compressed bundle in a read-only segment, as hipcc's are. The shim defers no others. */
enum { BINARIES = 300 };
__asm__(".pushsection .rodata; .balign 4096; bundles:; .rept 300; .incbin \"" KERNEL_PATH(
    "bench.v2.zstd") "\";"
                     ".balign 4096; .endr; bundles_end:; .popsection");
extern const char bundles[], bundles_end[];

const void *register_binary(void) {
  static struct wrapper {
    uint32_t magic, version;
    const void *bundle, *unused;
  } wrappers[BINARIES];
  static int count;
  struct wrapper *wrapper = &wrappers[count];
  *wrapper = (struct wrapper){0x48495046, 1, bundles + (bundles_end - bundles) / BINARIES * count++, NULL};
  /* Any address that is unique serves as the kernel's. */
  __hipRegisterFunction(__hipRegisterFatBinary(wrapper), wrapper, "answer", "answer", -1, 0, 0, 0, 0, 0);
  return wrapper;
}

/* The argument is the library to open after HIP has started. */
void late_library(char **arguments) {
  start_counting();
  double begin = thread_ns();
  CHECK(dlopen(arguments[0], RTLD_NOW));
  result("ns", thread_ns() - begin);
}

/* Registers every binary, starts HIP, and uses one. */
void many_binaries(char **arguments) {
  const void *kernel = NULL;
  (void)arguments;
  for (int i = 0; i < BINARIES; i++) kernel = register_binary();
  hipFuncAttributes attributes;
  CHECK_OK(hipFuncGetAttributes(&attributes, kernel));
}
