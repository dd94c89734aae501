/* Programs ask the dynamic loader whether HIP is there, and the shim's exports must not make it seem so. */
#include <dlfcn.h>
#include <unistd.h>

#include "harness.h"

static void check_global_scope_has(const char *name, bool is_expected) {
  void *const scopes[] = {RTLD_DEFAULT, dlopen(NULL, RTLD_LAZY)};
  for (size_t i = 0; i < COUNT_OF(scopes); i++) {
    context("%s in scope %zu", name, i);
    CHECK_EQ(dlsym(scopes[i], name) != NULL, is_expected);
    const char *error = dlerror();
    CHECK(is_expected ? !error : error && strstr(error, name));
  }
}

TEST(the_global_scope_has_hip_only_once_it_is_opened_globally, "passes bare") {
  static const char *const NAMES[] = {"hipLaunchKernel", "hipModuleLaunchKernel", "__hipRegisterFatBinary"};
  for (int step = 0; step < 3; step++) {
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) check_global_scope_has(NAMES[i], step == 2);
    CHECK(dlopen("libamdhip64.so", RTLD_NOW | (step == 0 ? RTLD_LOCAL : RTLD_GLOBAL)));
  }
  check_global_scope_has("hipModuleEnumerateFunctions", false);
}

static void *open_companion(const char *suffix) {
  char path[4096] = {0};
  CHECK(readlink("/proc/self/exe", path, sizeof path - strlen(suffix) - 1) > 0);
  void *library = dlopen(strcat(path, suffix), RTLD_NOW);
  CHECK(library);
  return library;
}

TEST(a_plugin_finds_the_hip_that_it_links, "passes bare") {
  bool (*finds_by_default)(const char *) = dlsym(open_companion(".plugin"), "finds_by_default");
  CHECK(finds_by_default("hipModuleLoad"));
  CHECK(!finds_by_default("hipModuleEnumerateFunctions"));
}

TEST(a_plugin_finds_a_hip_that_was_opened_by_another_name, "passes bare") {
  char path[4096];
  const char *directories = getenv("LD_LIBRARY_PATH");
  if (!directories) skip("it finds the runtime through LD_LIBRARY_PATH");
  snprintf(path, sizeof path, "%.*s/libamdhip64.so", (int)strcspn(directories, ":"), directories);
  CHECK(symlink(path, "librenamed.so") == 0 && dlopen("./librenamed.so", RTLD_NOW));
  bool (*finds_by_default)(const char *) = dlsym(open_companion(".plugin"), "finds_by_default");
  CHECK(finds_by_default("hipModuleLoad"));
}

TEST(a_helper_finds_the_hip_of_the_plugin_that_links_it, "passes bare") {
  bool (*finds_by_default)(const char *) = dlsym(open_companion(".with_helper"), "helper_finds_by_default");
  CHECK(finds_by_default("hipModuleLoad"));
}

TEST(a_library_does_not_find_the_hip_of_another_plugin, "passes bare") {
  open_companion(".plugin");
  bool (*finds_by_default)(const char *) = dlsym(dlopen(HELPER, RTLD_NOW), "helper_finds_by_default");
  CHECK(!finds_by_default("hipModuleLoad"));
}

static void check_own_pointers_work(const char *path, int warnings) {
  void *library = dlopen(path, RTLD_NOW);
  CHECK(library);
  int (*load_through_own_pointers)(const char *) = dlsym(library, "load_through_own_pointers");
  CHECK_OK(load_through_own_pointers(KERNEL_PATH("a.hsaco")));
  CHECK_EQ(count_messages("warn[name-clash]", path, "hipModule"), getenv("LD_PRELOAD") ? warnings : 0);
}

TEST(a_library_can_keep_hips_functions_in_pointers_of_the_same_names, "passes bare") {
  check_own_pointers_work(OWN_POINTERS, 1);
}

TEST(a_library_that_binds_its_own_pointers_draws_no_warning, "passes bare") {
  check_own_pointers_work(SYMBOLIC_OWN_POINTERS, 0);
}
