/* What releases after 7.14 add. The names are our own, since the installed headers may or may not have HIP's.
 */
#include <dlfcn.h>

#include "../rocm7/rocm7.h"

hipError_t enumerate_functions(hipFunction_t *, unsigned, hipModule_t) __asm__("hipModuleEnumerateFunctions");
hipError_t load_library(void **, const void *) __asm__("hipLibraryLoadData");
hipError_t module_of_library(hipModule_t *, void *) __asm__("hipLibraryGetModule");
hipError_t set_kernel_attribute_for(hipFunction_t, int, int, int) __asm__("hipKernelSetAttributeForDevice");
hipError_t set_kernel_cache_config(hipFunction_t, int, int) __asm__("hipKernelSetCacheConfig");

enum { DYNAMIC_SHARED_MEMORY = 8, NOT_PERMITTED = 800 };

static void check_kernels_are_listed(void) {
  load(read_kernel("b.hsaco"));
  hipModule_t module = load(read_kernel("b.hsaco"));
  hipFunction_t functions[3] = {0};
  CHECK_OK(enumerate_functions(functions, 1, module));
  CHECK(functions[0] && !functions[1]);
  CHECK_OK(enumerate_functions(functions, 3, module));
  CHECK_SLOTS(hipSuccess, hipSuccess);
  CHECK(run(functions[0]) == ANSWER_B && run(functions[1]) == ANSWER_HELPER && !functions[2]);

  CHECK_EQ(enumerate_functions(NULL, 1, module), hipErrorInvalidValue);
  CHECK_OK(hipModuleUnload(module));
  CHECK_EQ(enumerate_functions(functions, 1, module), hipErrorNotFound);
  CHECK_SLOTS(hipErrorNotFound, hipErrorNotFound);
}

TEST(kernels_are_listed_through_any_handle, "passes bare") { check_kernels_are_listed(); }
TEST(listing_kernels_loads_a_lazy_module, "HIPSHIM_LAZY=on") { check_kernels_are_listed(); }

TEST(a_sliced_kernel_is_listed_as_the_function_that_it_was, "HIPSHIM_LAZY=kernels") {
  hipModule_t module = load(read_kernel("many.hsaco"));
  hipFunction_t sliced = function_of(module, "answer"), listed;
  CHECK_OK(enumerate_functions(&listed, 1, module));
  CHECK(listed == sliced && function_of(module, "answer") == sliced);
}

TEST(the_module_of_a_library_is_the_runtimes_business, "passes bare") {
  void *library;
  hipModule_t module;
  CHECK_OK(load_library(&library, read_kernel("a.hsaco").bytes));
  CHECK_OK(module_of_library(&module, library));
  CHECK(function_of(module, "answer") != function_of(load(read_kernel("a.hsaco")), "answer"));
  CHECK_EQ(hipModuleUnload(module), NOT_PERMITTED);
  CHECK_EQ(hipGetLastError(), NOT_PERMITTED);
  CHECK_EQ(answer_of(module), ANSWER_A);
}

static hipError_t set_by(int setter, hipFunction_t kernel, int value) {
  return setter == 0 ? set_kernel_attribute_for(kernel, DYNAMIC_SHARED_MEMORY, value, 0)
                     : set_kernel_cache_config(kernel, value, 0);
}

TEST(each_kernel_setter_ends_sharing_even_of_an_enumerated_kernel) {
  for (int setter = 0; setter < 2; setter++) {
    context("setter %d", setter);
    image code = answering(setter);
    hipFunction_t kernel;
    CHECK_OK(enumerate_functions(&kernel, 1, load(code)));
    CHECK_EQ(set_by(setter, kernel, -1), hipErrorInvalidValue);
    CHECK_EQ(hipGetLastError(), hipErrorInvalidValue);
    hipModule_t before = load(code);
    CHECK_OK(set_by(setter, kernel, 2));
    CHECK(function_of(load(code), "answer") != kernel);
    CHECK(function_of(before, "answer") == kernel);
  }
}

TEST(the_new_functions_on_the_runtimes_handle_are_the_shims) {
  void *runtime = dlopen("libamdhip64_next.so", RTLD_NOW | RTLD_NOLOAD);
  CHECK(runtime);
  CHECK(dlsym(runtime, "hipModuleEnumerateFunctions") == enumerate_functions);
  CHECK(dlsym(runtime, "hipKernelSetCacheConfig") == set_kernel_cache_config);
}
