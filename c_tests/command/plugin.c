/* A second caller for the reports to tell apart. */
#include <hip/hip_runtime_api.h>

hipModule_t plugin_load(const void *image) {
  hipModule_t module;
  return hipModuleLoadData(&module, image) == hipSuccess ? module : NULL;
}
