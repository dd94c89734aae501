/* A library of compiled-in kernels, as rocBLAS is. It registers what hipcc would for SOURCE_FILES source
 * files, each a compressed bundle of 400 kernels, and so the demo needs no hipcc. */
#include <hip/hip_runtime_api.h>
#include <stdlib.h>

#include "late_library.h"

#define TEXT(value) #value
#define NUMBER(value) TEXT(value)

__asm__(".pushsection .hip_fatbin, \"a\"\n"
        "bundles: .rept " NUMBER(SOURCE_FILES) "\n"
                                               ".incbin \"" BUNDLE "\"\n"
                                               ".balign 4096\n"
                                               ".endr\n"
                                               "bundles_end: .popsection");
__attribute__((visibility("hidden"))) extern const char bundles[], bundles_end[];

void **__hipRegisterFatBinary(const void *wrapper);
void __hipUnregisterFatBinary(void **binary);
void __hipRegisterFunction(void **binary, const void *host, const char *device, const char *name,
                           unsigned limit, void *thread, void *block, void *block_size, void *grid_size,
                           int *warp_size);

enum { WRAPPER_MAGIC = 0x48495046 };

static struct {
  struct {
    unsigned magic, version;
    const void *bundle, *unused;
  } wrapper;
  void **binary;
  void *answer; /* its address names the kernel */
} files[SOURCE_FILES];

static void unregister_kernels(void) {
  for (int i = 0; i < SOURCE_FILES; i++) __hipUnregisterFatBinary(files[i].binary);
}

__attribute__((constructor)) static void register_kernels(void) {
  for (int i = 0; i < SOURCE_FILES; i++) {
    files[i].wrapper.magic = WRAPPER_MAGIC;
    files[i].wrapper.version = 1;
    files[i].wrapper.bundle = bundles + i * (bundles_end - bundles) / SOURCE_FILES;
    files[i].binary = __hipRegisterFatBinary(&files[i].wrapper);
    __hipRegisterFunction(files[i].binary, &files[i].answer, "answer", "answer", -1, NULL, NULL, NULL, NULL,
                          NULL);
  }
  atexit(unregister_kernels);
}

hipError_t launch_one_kernel(int *out) {
  const dim3 one = {1, 1, 1};
  return hipLaunchKernel(&files[0].answer, one, one, (void *[]){&out}, 0, NULL);
}
