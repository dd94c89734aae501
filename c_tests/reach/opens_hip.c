/* HIP arrives after the program has started, in no global scope. */
#include <dlfcn.h>
#include <unistd.h>

#include "lookup.h"

static void *hip;

static void *on_handle(const char *name) { return dlsym(hip, name); }

static void open_hip(int flags) {
  hip = dlopen("libamdhip64.so", flags);
  CHECK(hip);
}

TEST(dlsym_after_a_local_dlopen_reaches_the_shim) {
  open_hip(RTLD_NOW | RTLD_LOCAL);
  CHECK(shares_through(on_handle));
}

TEST(dlsym_after_a_global_dlopen_reaches_the_shim) {
  open_hip(RTLD_LAZY | RTLD_GLOBAL);
  CHECK(shares_through(on_handle));
}

static void *open_companion(const char *suffix) {
  char path[4096] = {0};
  CHECK(readlink("/proc/self/exe", path, sizeof path - strlen(suffix) - 1) > 0);
  void *library = dlopen(strcat(path, suffix), RTLD_NOW | RTLD_LOCAL);
  CHECK(library);
  return library;
}

TEST(a_local_plugin_that_links_hip_reaches_the_shim) {
  void (*share_in_plugin)(void) = dlsym(open_companion(".plugin"), "share_in_plugin");
  share_in_plugin();
}

TEST(a_plugin_that_made_the_first_call_can_still_be_unloaded) {
  void *plugin = open_companion(".plugin");
  void (*share_in_plugin)(void) = dlsym(plugin, "share_in_plugin");
  share_in_plugin();
  CHECK_EQ(dlclose(plugin), 0);
  Dl_info owner;
  CHECK(!dladdr(share_in_plugin, &owner));
}

static const char *resolver;

static void *by_entry_point(const char *name) {
  hipError_t (*resolve)(const char *, void **, uint64_t, int *) = dlsym(hip, resolver);
  void *function;
  CHECK_OK(resolve(name, &function, 0, NULL));
  return function;
}

static void *by_proc_address_spt(const char *name) {
  hipError_t (*resolve)(const char *, void **, int, uint64_t, int *) = dlsym(hip, "hipGetProcAddress_spt");
  void *function;
  CHECK_OK(resolve(name, &function, 600, 0, NULL));
  return function;
}

TEST(the_resolvers_of_rocm_7_reach_the_shim) {
  hip = open_companion(".amdhip64");
  CHECK(shares_through(by_proc_address_spt));
  resolver = "hipGetDriverEntryPoint";
  CHECK(shares_through(by_entry_point));
  resolver = "hipGetDriverEntryPoint_spt";
  CHECK(shares_through(by_entry_point));
}

TEST(the_mapped_runtime_wins_over_the_setting, "HIPSHIM_RUNTIME=/nonexistent/libamdhip64.so") {
  open_hip(RTLD_NOW | RTLD_LOCAL);
  CHECK(shares_through(on_handle));
}
