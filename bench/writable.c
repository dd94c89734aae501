/* A library like onnxruntime's: its bundle is large, is not compressed, and lies in a writable segment. */
#include "bench.h"

__asm__(".pushsection .hip_fatbin, \"aw\"; .balign 4096; bundle:;"
        ".incbin \"" KERNEL_PATH("ballast.bundle") "\"; .popsection");
extern const char bundle[] __attribute__((visibility("hidden")));

__attribute__((constructor)) static void register_bundle(void) {
  __attribute__((section(".hipFatBinSegment"))) static fat_binary wrapper = {FAT_BINARY_MAGIC, 1, bundle,
                                                                             NULL};
  register_answer(&wrapper);
}
