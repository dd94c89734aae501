/* Preloaded behind the shim, it stands for a runtime that crashes on an image. */
#include <signal.h>

int hipModuleLoadData(void **module, const void *image) {
  (void)module, (void)image;
  return raise(SIGSEGV);
}
