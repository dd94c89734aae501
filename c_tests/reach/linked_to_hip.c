/* Lookups by name in a program that also calls HIP directly. */
#include <dlfcn.h>

#include "lookup.h"

typedef hipError_t get_proc_address(const char *name, void **function, int version, uint64_t flags,
                                    int *status);

static void *hip_handle(void) {
  void *hip = dlopen("libamdhip64.so", RTLD_NOW | RTLD_NOLOAD);
  CHECK(hip);
  return hip;
}

static void *on_handle(const char *name) { return dlsym(hip_handle(), name); }
static void *by_default(const char *name) { return dlsym(RTLD_DEFAULT, name); }
static void *by_next(const char *name) { return dlsym(RTLD_NEXT, name); }

static get_proc_address *resolver;

static void *by_resolver(const char *name) {
  void *function;
  int status = -1;
  CHECK_OK(resolver(name, &function, 600, 0, &status));
  CHECK_EQ(status, 0);
  return function;
}

TEST(dlsym_on_any_handle_reaches_the_shim) {
  CHECK(shares_through(on_handle));
  CHECK(shares_through(by_default));
  CHECK(shares_through(by_next));
}

TEST(a_direct_load_may_be_unloaded_through_dlsym) {
  start_counting();
  hipModule_t first = load(read_kernel("a.hsaco"));
  hipModule_t second = load(read_kernel("a.hsaco"));
  CHECK_OK(FOUND(on_handle, hipModuleUnload)(first));
  CHECK_EQ(answer_of(second), ANSWER_A);
  CHECK_OK(FOUND(on_handle, hipModuleUnload)(second));
  CHECK_EQ(real_loads(), 1);
  CHECK_EQ(live_code(), 0);
}

TEST(dlerror_tells_hits_from_misses) {
  void *hip = hip_handle();
  dlerror();
  CHECK(dlsym(hip, "hipModuleLoad") != BARE(hipModuleLoad));
  CHECK(dlerror() == NULL);
  CHECK(dlsym(hip, "hipMalloc") == BARE(hipMalloc));
  CHECK(dlerror() == NULL);
  CHECK(dlsym(hip, "hipModuleNoSuchThing") == NULL);
  CHECK(strstr(dlerror(), "hipModuleNoSuchThing"));
  CHECK(dlsym(dlopen("libc.so.6", RTLD_NOW), "hipModuleLoad") == NULL);
  CHECK(dlerror() != NULL);
}

TEST(hip_get_proc_address_reaches_the_shim, "hip 6+") {
  resolver = on_handle("hipGetProcAddress"); /* as Triton does */
  CHECK(shares_through(by_resolver));
  resolver = by_default("hipGetProcAddress");
  CHECK(shares_through(by_resolver));

  void *function;
  CHECK_EQ(resolver("hipModuleNoSuchThing", &function, 600, 0, NULL), hipErrorInvalidValue);
  CHECK_EQ(hipGetLastError(), hipErrorInvalidValue);
}

TEST(hip_get_proc_address_survives_a_null_name, "hip 6+", "crashes bare on hip <7.14",
     "passes bare on hip 7.14+") {
  void *function;
  resolver = by_default("hipGetProcAddress");
  CHECK_EQ(resolver(NULL, &function, 600, 0, NULL), hipErrorInvalidValue);
}

TEST(the_dlsym_hook_can_be_off, "HIPSHIM_DLSYM=off") {
  CHECK(!shares_through(on_handle));
  CHECK(shares_through(by_default));
}

TEST(an_export_that_the_runtime_lacks_is_not_supported) {
  const char *name = "hipModuleEnumerateFunctions";
  if (dlvsym(RTLD_DEFAULT, name, "hip_7.17")) skip("this runtime has every export");
  CHECK(on_handle(name) == NULL && by_default(name) == NULL);
  hipError_t (*enumerate)(hipFunction_t *, unsigned, hipModule_t) =
      dlsym(dlopen("libhipshim.so.0", RTLD_LAZY | RTLD_NOLOAD), name);
  CHECK(enumerate);
  hipFunction_t function;
  CHECK_EQ(enumerate(&function, 1, load(read_kernel("a.hsaco"))), hipErrorNotSupported);
}
