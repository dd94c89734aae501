/* What releases after 7.2 add. The names are our own, since the installed headers may or may not have HIP's.
 */
#include "../reach/lookup.h"
#include "../rocm7/rocm7.h"

hipError_t enumerate_functions(hipFunction_t *, unsigned, hipModule_t) __asm__("hipModuleEnumerateFunctions");
hipError_t load_library(void **, const void *) __asm__("hipLibraryLoadData");
hipError_t module_of_library(hipModule_t *, void *) __asm__("hipLibraryGetModule");
hipError_t set_kernel_attribute(int, int, hipFunction_t, int) __asm__("hipKernelSetAttribute");
hipError_t set_kernel_attribute_for(hipFunction_t, int, int, int) __asm__("hipKernelSetAttributeForDevice");
hipError_t set_kernel_cache_config(hipFunction_t, int, int) __asm__("hipKernelSetCacheConfig");
hipError_t proc_address_spt(const char *, void **, int, uint64_t, int *) __asm__("hipGetProcAddress_spt");

enum { DYNAMIC_SHARED_MEMORY = 8, NOT_PERMITTED = 800, HIP_7_18 = 718 };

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
TEST(listing_kernels_loads_deferred_code, "HIPSHIM_LAZY=on") { check_kernels_are_listed(); }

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
  switch (setter) {
    case 0: return set_kernel_attribute(DYNAMIC_SHARED_MEMORY, value, kernel, 0);
    case 1: return set_kernel_attribute_for(kernel, DYNAMIC_SHARED_MEMORY, value, 0);
    default: return set_kernel_cache_config(kernel, value, 0);
  }
}

TEST(each_kernel_setter_ends_sharing_even_of_an_enumerated_kernel) {
  for (int setter = 0; setter < 3; setter++) {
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

static void *resolved(const char *name) {
  void *function;
  CHECK_OK(proc_address_spt(name, &function, HIP_7_18, 0, NULL));
  return function;
}

TEST(the_per_thread_resolver_leads_to_the_shim) {
  CHECK(shares_through(resolved));
  CHECK(resolved("hipModuleEnumerateFunctions") == enumerate_functions);
  CHECK(resolved("hipGetProcAddress_spt") == proc_address_spt);
  CHECK_SLOTS(hipSuccess, hipSuccess);
}

static void check_a_miss_does_not_last(void) {
  hipModule_t module = load(read_kernel("a.hsaco"));
  hipFunction_t function;
  CHECK_EQ(hipModuleGetFunction(&function, module, "absent"), hipErrorNotFound);
  CHECK_SLOTS(hipSuccess, hipErrorNotFound);
  miss_a_cache_file();
  CHECK_EQ(hipModuleGetFunction(&function, module, "absent"), hipErrorNotFound);
  CHECK_SLOTS(hipErrorFileNotFound, hipErrorNotFound);
}

TEST(a_missed_kernel_leaves_no_lasting_error, "HIPSHIM_STICKY=off", "passes bare") {
  check_a_miss_does_not_last();
}
TEST(nor_does_one_of_deferred_code, "HIPSHIM_STICKY=off", "HIPSHIM_LAZY=on") { check_a_miss_does_not_last(); }
