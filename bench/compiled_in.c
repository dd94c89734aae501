/* What registering compiled-in kernels costs. */
#include <dlfcn.h>

#include "bench.h"

/* Copies of a compressed bundle in a read-only segment, as hipcc's are. */
enum { BINARIES = 300 };
__asm__(".pushsection .rodata; .balign 4096; bundles:; .rept 300; .incbin \"" KERNEL_PATH(
    "bench.v2.zstd") "\";"
                     ".balign 4096; .endr; bundles_end:; .popsection");
extern const char bundles[], bundles_end[];

const void *register_binary(void) {
  static fat_binary wrappers[BINARIES];
  static int count;
  wrappers[count] =
      (fat_binary){FAT_BINARY_MAGIC, 1, bundles + (bundles_end - bundles) / BINARIES * count, NULL};
  return register_answer(&wrappers[count++]);
}

/* The argument is the library to open before HIP starts. */
void early_library(char **arguments) {
  CHECK(dlopen(arguments[0], RTLD_NOW));
  CHECK_OK(hipInit(0));
  result("ns", process_ns());
}

/* The argument is the library to open after HIP has started. */
void late_library(char **arguments) {
  start_hip();
  double begin = thread_ns();
  CHECK(dlopen(arguments[0], RTLD_NOW));
  result("ns", thread_ns() - begin);
}

/* Starts HIP, registers every binary, and uses one. */
void many_binaries(char **arguments) {
  const void *kernel = NULL;
  (void)arguments;
  start_hip();
  double begin = thread_ns();
  for (int i = 0; i < BINARIES; i++) kernel = register_binary();
  hipFuncAttributes attributes;
  CHECK_OK(hipFuncGetAttributes(&attributes, kernel));
  result("ns", thread_ns() - begin);
}
