/* The functions that ROCm 7 adds. */
#include <dlfcn.h>

#include "../reach/lookup.h"
#include "rocm7.h"

enum { HIP_7_1 = 701, DYNAMIC_SHARED_MEMORY = 8 };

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

static void check_kernels_are_counted(void) {
  load(read_kernel("b.hsaco"));
  hipModule_t module = load(read_kernel("b.hsaco"));
  unsigned count;
  CHECK_OK(count_functions(&count, module));
  CHECK_EQ(count, 2);
  CHECK_SLOTS(hipSuccess, hipSuccess);
  CHECK_EQ(count_functions(NULL, module), hipErrorInvalidValue);
  CHECK_EQ(count_functions(&count, NULL), hipErrorInvalidHandle);
  CHECK_OK(hipModuleUnload(module));
  CHECK_EQ(count_functions(&count, module), hipErrorNotFound);
  CHECK_SLOTS(hipErrorNotFound, hipErrorNotFound);
}

TEST(kernels_are_counted_through_any_handle, "passes bare") { check_kernels_are_counted(); }
TEST(counting_kernels_loads_a_lazy_module, "HIPSHIM_LAZY=on") { check_kernels_are_counted(); }

TEST(setting_a_kernels_attribute_ends_sharing, "hip 7.14+") {
  image code = read_kernel("a.hsaco");
  hipFunction_t kernel = function_of(load(code), "answer");
  CHECK_EQ(set_kernel_attribute(DYNAMIC_SHARED_MEMORY, -1, kernel, 0), hipErrorInvalidValue);
  CHECK_EQ(hipGetLastError(), hipErrorInvalidValue);
  hipModule_t before = load(code);
  CHECK_OK(set_kernel_attribute(DYNAMIC_SHARED_MEMORY, 2, kernel, 0));
  CHECK(function_of(load(code), "answer") != kernel);
  CHECK(function_of(before, "answer") == kernel);
}

static int resolver;

static hipError_t resolve(const char *name, void **function, int *status) {
  switch (resolver) {
    case 0: return proc_address(name, function, HIP_7_1, 0, status);
    case 1: return entry_point(name, function, 0, status);
    case 2: return entry_point_spt(name, function, 0, status);
    default: return proc_address_spt(name, function, HIP_7_1, 0, status);
  }
}

static void *resolved(const char *name) {
  void *function;
  CHECK_OK(resolve(name, &function, NULL));
  return function;
}

TEST(every_resolver_leads_to_the_shim) {
  const int resolvers = hip_at_least(7, 14) ? 4 : 3;
  for (resolver = 0; resolver < resolvers; resolver++) {
    context("resolver %d", resolver);
    CHECK(shares_through(resolved));
    CHECK(resolved("hipModuleLoadFatBinary") == load_fat_binary);
    CHECK(resolved("hipModuleGetFunctionCount") == count_functions);
    CHECK(resolved("hipGetDriverEntryPoint_spt") == entry_point_spt);
    if (resolvers == 4) CHECK(resolved("hipGetProcAddress_spt") == proc_address_spt);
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
  CHECK(dlsym(runtime, "hipGetProcAddress") == proc_address);
  CHECK(dlsym(runtime, "hipGetDriverEntryPoint") == entry_point);
  CHECK(dlsym(runtime, "hipGetDriverEntryPoint_spt") == entry_point_spt);
}
