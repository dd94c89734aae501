/* The functions that ROCm 7 adds. */
#include <dlfcn.h>

#include "../reach/lookup.h"
#include "later.h"

enum { DYNAMIC_SHARED_MEMORY = 8, NOT_PERMITTED = 800, HIP_7_1 = 701 };

TEST(a_fat_binary_load_shares_with_the_other_loads) {
  start_counting();
  hipModule_t first, last;
  CHECK_OK(load_fat_binary(&first, read_kernel("a.bundle").bytes));
  hipModule_t second = load_path(KERNEL_PATH("a.bundle"));
  CHECK_OK(load_fat_binary(&last, read_kernel("a.bundle").bytes));
  CHECK_OK(hipModuleUnload(first));
  CHECK_OK(hipModuleUnload(second));
  CHECK_EQ(answer_of(last), ANSWER_A);
  CHECK_OK(hipModuleUnload(last));
  CHECK_EQ(real_loads(), 1);
  CHECK_EQ(live_code(), 0);
}

static void check_kernels_are_listed(void) {
  load(read_kernel("b.hsaco"));
  hipModule_t module = load(read_kernel("b.hsaco"));
  unsigned count;
  CHECK_OK(count_functions(&count, module));
  CHECK_EQ(count, 2);
  hipFunction_t functions[3] = {0};
  CHECK_OK(enumerate_functions(functions, 1, module));
  CHECK(functions[0] && !functions[1]);
  CHECK_OK(enumerate_functions(functions, 3, module));
  CHECK_SLOTS(hipSuccess, hipSuccess);
  CHECK(run(functions[0]) == ANSWER_B && run(functions[1]) == ANSWER_HELPER && !functions[2]);

  CHECK_EQ(count_functions(NULL, module), hipErrorInvalidValue);
  CHECK_EQ(enumerate_functions(NULL, 1, module), hipErrorInvalidValue);
  CHECK_EQ(count_functions(&count, NULL), hipErrorInvalidHandle);
  CHECK_OK(hipModuleUnload(module));
  CHECK_EQ(count_functions(&count, module), hipErrorNotFound);
  CHECK_EQ(enumerate_functions(functions, 1, module), hipErrorNotFound);
  CHECK_SLOTS(hipErrorNotFound, hipErrorNotFound);
}

TEST(kernels_are_counted_and_listed_through_any_holder, "passes bare") { check_kernels_are_listed(); }
TEST(listing_kernels_places_deferred_code, "HIPSHIM_LAZY=on") { check_kernels_are_listed(); }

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

TEST(each_kernel_setter_closes_the_module_even_of_an_enumerated_kernel) {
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

static int resolver;

static hipError_t resolve(const char *name, void **function, int *status) {
  switch (resolver) {
    case 0: return proc_address(name, function, HIP_7_1, 0, status);
    case 1: return proc_address_spt(name, function, HIP_7_1, 0, status);
    case 2: return entry_point(name, function, 0, status);
    default: return entry_point_spt(name, function, 0, status);
  }
}

static void *resolved(const char *name) {
  void *function;
  CHECK_OK(resolve(name, &function, NULL));
  return function;
}

TEST(every_resolver_leads_to_the_shim) {
  for (resolver = 0; resolver < 4; resolver++) {
    context("resolver %d", resolver);
    CHECK(shares_through(resolved));
    CHECK(resolved("hipModuleLoadFatBinary") == load_fat_binary);
    CHECK(resolved("hipModuleEnumerateFunctions") == enumerate_functions);
    CHECK(resolved("hipGetDriverEntryPoint_spt") == entry_point_spt);
    CHECK_SLOTS(hipSuccess, hipSuccess);

    void *function;
    int status = 0;
    CHECK_EQ(resolve("hipNoSuchFunction", &function, &status), hipErrorInvalidValue);
    CHECK_EQ(status, 1);
    CHECK_EQ(hipGetLastError(), hipErrorInvalidValue);
  }
}

TEST(the_resolvers_on_the_runtimes_handle_are_the_shims) {
  void *runtime = dlopen("libamdhip64.so.7", RTLD_NOW | RTLD_NOLOAD);
  CHECK(dlsym(runtime, "hipGetProcAddress_spt") == proc_address_spt);
  CHECK(dlsym(runtime, "hipGetDriverEntryPoint") == entry_point);
  CHECK(dlsym(runtime, "hipGetDriverEntryPoint_spt") == entry_point_spt);
}
