#include "vendor_blas.h"

hipModule_t vendor_load(const void *image) {
  hipModule_t module;
  return hipModuleLoadData(&module, image) == hipSuccess ? module : NULL;
}
