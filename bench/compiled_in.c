/* What registering compiled-in kernels costs. */
#include <dlfcn.h>

#include "bench.h"

/* Copies of a compressed bundle in a read-only segment, as hipcc's are. */
enum { BINARIES = 300 };
__asm__(".pushsection .rodata; .balign 4096; bundles:; .rept 300; .incbin \"" KERNEL_PATH(
    "bench.v2.zstd") "\";"
                     ".balign 4096; .endr; bundles_end:; .popsection");
extern const char bundles[], bundles_end[];

static const fat_binary *next_wrapper(void) {
  static fat_binary wrappers[BINARIES];
  static int count;
  wrappers[count] =
      (fat_binary){FAT_BINARY_MAGIC, 1, bundles + (bundles_end - bundles) / BINARIES * count, NULL};
  return &wrappers[count++];
}

const void *register_binary(void) { return register_answer(next_wrapper()); }

static void **handles[BINARIES];

static void unregister_all(void) {
  for (int i = 0; i < BINARIES; i++) __hipUnregisterFatBinary(handles[i]);
}

/* Registers 40,000 kernels as constructors do, starts HIP, and exits. No vendor library here runs on HIP 6.
 */
void unused_kernels(char **arguments) {
  static char addresses[40000];
  (void)arguments;
  CHECK_EQ(atexit(unregister_all), 0);
  for (int i = 0; i < BINARIES; i++) handles[i] = __hipRegisterFatBinary(next_wrapper());
  for (size_t i = 0; i < sizeof addresses; i++)
    __hipRegisterFunction(handles[i * BINARIES / sizeof addresses], &addresses[i], "answer", "answer", -1, 0,
                          0, 0, 0, 0);
  CHECK_OK(hipInit(0));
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
