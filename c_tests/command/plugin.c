/* A second caller for the reports to tell apart. */
#include <hip/hip_runtime_api.h>

hipModule_t plugin_load(const void *image) {
  hipModule_t module;
  return hipModuleLoadData(&module, image) == hipSuccess ? module : NULL;
}

static hipModule_t kept;

void plugin_unload_at_exit(hipModule_t module) { kept = module; }

__attribute__((destructor)) static void unload_kept(void) {
  if (kept) (void)hipModuleUnload(kept);
}
