/* What registering compiled-in kernels costs. */
#include <dlfcn.h>

#include "bench.h"

void **__hipRegisterFatBinary(const void *wrapper);
void __hipRegisterFunction(void **binary, const void *address, const char *function, const char *name,
                           unsigned thread_limit, void *, void *, void *, void *, int *);

const void *register_binary(image bundle) {
  struct {
    uint32_t magic, version;
    const void *bundle, *unused;
  } *wrapper = malloc(sizeof *wrapper);
  *wrapper = (__typeof__(*wrapper)){0x48495046, 1, bundle.bytes, NULL};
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

/* Registers as many compressed binaries as the argument says, starts HIP, and uses one. */
void many_binaries(char **arguments) {
  const void *kernel = NULL;
  for (int left = atoi(arguments[0]); left > 0; left--)
    kernel = register_binary(read_kernel("bench.v2.zstd"));
  hipFuncAttributes attributes;
  CHECK_OK(hipFuncGetAttributes(&attributes, kernel));
}
