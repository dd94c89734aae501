/* Opened with RTLD_LOCAL. The shim must take it for the caller, and so must the loader. */
#include "check.h"

static void check_names_this_library(hipError_t lookup) {
  CHECK(lookup == hipErrorNotFound);
  CHECK(strstr(hipshim_last_message(), "(from plugin.so)"));
}

static void check_loaded_here(hipError_t loaded, const hipModule_t *module) {
  hipFunction_t function;
  CHECK(loaded == hipSuccess);
  check_names_this_library(hipModuleGetFunction(&function, *module, "absent"));
  CHECK(hipModuleUnload(*module) == hipSuccess);
}

static void check_added_here(hipError_t added, hipshim_rotation *rotation) {
  hipFunction_t function;
  CHECK(added == hipSuccess && stub.live == 1);
  check_names_this_library(hipshim_rotation_get_function(rotation, 1, "absent", &function));
  CHECK(hipshim_rotation_destroy(rotation) == hipSuccess);
}

void check_in_plugin(const char *path, const void *image, size_t size) {
  CHECK(dlsym(RTLD_DEFAULT, "check_in_plugin") == check_in_plugin);

  hipModule_t module;
  check_loaded_here(hipModuleLoad(&module, path), &module);
  check_loaded_here(hipModuleLoadData(&module, image), &module);
  check_loaded_here(hipModuleLoadFatBinary(&module, image), &module);
  check_loaded_here(hipshim_module_load(&module, image, size, HIPSHIM_LOAD_PRIVATE), &module);

  hipJitOption options[3] = {0};
  void *values[3] = {0};
  check_loaded_here(hipModuleLoadDataEx(&module, image, 3, options, values), &module);
  CHECK(stub.arguments[0] == 3 && stub.arguments[1] == (uintptr_t)options &&
        stub.arguments[2] == (uintptr_t)values);

  hipshim_rotation *rotation;
  CHECK(hipshim_rotation_create(&rotation, 2) == hipSuccess);
  check_added_here(hipshim_rotation_add(rotation, image, size, HIPSHIM_ROTATE_BASE_ONLY), rotation);
  CHECK(hipshim_rotation_create(&rotation, 2) == hipSuccess);
  check_added_here(hipshim_rotation_add_file(rotation, path, HIPSHIM_ROTATE_BASE_ONLY), rotation);
}
