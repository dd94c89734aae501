/* HRX follows any handle but NULL, and its hipModuleLoadData calls the exported hipModuleLoadDataEx. */
#include "harness.h"

TEST(loads_that_reenter_the_shim_count_once, "HIPSHIM_LOG=debug") {
  start_counting();
  hipModule_t modules[] = {load(read_kernel("a.hsaco")), load_path(KERNEL_PATH("a.hsaco")),
                           load(read_kernel("a.hsaco"))};
  CHECK_EQ(real_loads(), 1);
  CHECK_EQ(count_messages("debug[event]", "real load of"), 1);
  for (size_t i = 0; i < COUNT_OF(modules); i++) {
    CHECK_EQ(answer_of(modules[i]), ANSWER_A);
    CHECK_OK(hipModuleUnload(modules[i]));
  }
  CHECK_EQ(live_code(), 0);
}

TEST(the_variable_of_a_failed_load_can_be_unloaded, "crashes bare") {
  hipModule_t module = (hipModule_t)0x10;
  CHECK(hipModuleLoadData(&module, read_kernel("other_arch.hsaco").bytes) != hipSuccess);
  CHECK_EQ(hipModuleUnload(module), hipErrorInvalidHandle);
}

static void check_is_replayed_as_null(hipModule_t unloaded) {
  hipFunction_t function;
  hipDeviceptr_t address;
  size_t size;
  CHECK_EQ(hipModuleUnload(unloaded), hipErrorInvalidHandle);
  CHECK_EQ(hipGetLastError(), hipErrorInvalidHandle);
  CHECK_EQ(hipModuleGetFunction(&function, unloaded, "answer"), hipErrorInvalidHandle);
  CHECK_EQ(hipModuleGetGlobal(&address, &size, unloaded, "counter"), hipErrorInvalidHandle);
  CHECK_EQ(hipGetLastError(), hipErrorInvalidHandle);
  CHECK_MESSAGE("warn[double-unload]");
}

TEST(an_unloaded_handle_never_reaches_the_runtime, "crashes bare") {
  image code = read_kernel("a.hsaco");
  hipModule_t modules[] = {load(code), load(code), load(code)};
  for (int i = 0; i < 2; i++) {
    CHECK_OK(hipModuleUnload(modules[i]));
    check_is_replayed_as_null(modules[i]);
    CHECK_EQ(answer_of(modules[2]), ANSWER_A);
  }
  CHECK_OK(hipModuleUnload(modules[2]));
  check_is_replayed_as_null(modules[2]);
}

TEST(a_miss_is_a_miss_whatever_the_settings, "HIPSHIM_LAZY=on", "HIPSHIM_FALLBACK=on", "HIPSHIM_LOG=off",
     "passes bare") {
  hipModule_t module = load(read_kernel("a.hsaco"));
  hipFunction_t function;
  hipDeviceptr_t address;
  size_t size;
  for (int device = 0; device < 2; device++) {
    context("from device %d", device);
    CHECK_OK(hipSetDevice(device));
    CHECK_EQ(hipModuleGetFunction(&function, module, "absent"), hipErrorNotFound);
    CHECK_EQ(hipModuleGetGlobal(&address, &size, module, "absent"), hipErrorNotFound);
    CHECK_EQ(hipGetLastError(), hipErrorNotFound);
  }
}

TEST(bad_options_are_refused_on_a_shared_load, "passes bare") {
  image code = read_kernel("a.hsaco");
  hipModule_t module;
  CHECK_EQ(hipModuleLoadDataEx(&module, code.bytes, 1, NULL, NULL), hipErrorInvalidValue);
  load(code);
  CHECK_EQ(hipModuleLoadDataEx(&module, code.bytes, 1, NULL, NULL), hipErrorInvalidValue);
}
