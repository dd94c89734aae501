/* A program that has no HIP calls the shim's exports, as one that links the shim alone does. */
#include <dlfcn.h>
#include <link.h>

#include "lookup.h"

static void *in_the_shim(const char *name) {
  void *function = dlsym(dlopen("libhipshim.so.0", RTLD_LAZY | RTLD_NOLOAD), name);
  return function ? function : dlsym(RTLD_DEFAULT, name);
}

static int is_hip(struct dl_phdr_info *object, size_t size, void *unused) {
  (void)size;
  (void)unused;
  return strstr(object->dlpi_name, "amdhip64") != NULL;
}

static bool hip_is_mapped(void) { return dl_iterate_phdr(is_hip, NULL); }

static hipError_t load_a(hipModule_t *module) {
  return FOUND(in_the_shim, hipModuleLoad)(module, KERNEL_PATH("a.hsaco"));
}

TEST(without_a_runtime_every_call_fails_with_a_message, "HIPSHIM_RUNTIME=/nonexistent/libamdhip64.so") {
  hipModule_t module = (hipModule_t)&module;
  hipFunction_t function = NULL;
  CHECK(in_the_shim("hipModuleLoad"));
  CHECK_EQ(load_a(&module), hipErrorNoDevice);
  CHECK(module == NULL);
  CHECK_MESSAGE("warn[no-runtime]", "/nonexistent/libamdhip64.so");
  CHECK_EQ(FOUND(in_the_shim, hipModuleLoadData)(&module, read_kernel("a.hsaco").bytes), hipErrorNoDevice);
  CHECK_EQ(FOUND(in_the_shim, hipModuleGetFunction)(&function, module, "answer"), hipErrorNoDevice);
  CHECK_EQ(FOUND(in_the_shim, hipModuleLaunchKernel)(function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL),
           hipErrorNoDevice);
  CHECK_EQ(FOUND(in_the_shim, hipModuleUnload)(module), hipErrorNoDevice);
  CHECK_EQ(FOUND(in_the_shim, hipStreamDestroy)(NULL), hipErrorNoDevice);
  CHECK(!hip_is_mapped());
}

TEST(a_library_that_is_not_hip_is_no_runtime, "HIPSHIM_RUNTIME=libm.so.6") {
  hipModule_t module;
  CHECK(in_the_shim("hipModuleLoad"));
  CHECK_EQ(load_a(&module), hipErrorNoDevice);
  CHECK_MESSAGE("warn[no-runtime]", "libm.so.6");
}

TEST(a_runtime_that_arrives_later_is_used, "HIPSHIM_RUNTIME=/nonexistent/libamdhip64.so") {
  hipModule_t module;
  CHECK(in_the_shim("hipModuleLoad"));
  CHECK_EQ(load_a(&module), hipErrorNoDevice);
  CHECK_MESSAGE("warn[no-runtime]");
  CHECK(dlopen("libamdhip64.so", RTLD_NOW | RTLD_GLOBAL));
  CHECK(shares_through(in_the_shim));
}

static void check_opened_by_the_first_call(void) {
  hipModule_t module;
  CHECK(in_the_shim("hipModuleLoad"));
  CHECK(!hip_is_mapped());
  CHECK_OK(load_a(&module));
  CHECK(dlopen("libamdhip64.so", RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD));
  CHECK(shares_through(in_the_shim));
}

TEST(the_first_call_opens_the_usual_runtime) { check_opened_by_the_first_call(); }

TEST(the_first_call_opens_the_named_runtime, "HIPSHIM_RUNTIME=libamdhip64.so") {
  check_opened_by_the_first_call();
}
