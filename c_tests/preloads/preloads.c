/* The shim beside another preload. CMakeLists.txt gives each case its LD_PRELOAD. */
#include <dlfcn.h>
#include <unistd.h>

#include "harness.h"

static int count_named(const char *name) {
  int *count = dlsym(RTLD_DEFAULT, name);
  CHECK(count);
  return *count;
}

static void check_three_loads_make_one(__typeof__(hipModuleLoadData) *load_data) {
  image code = read_kernel("a.hsaco");
  hipModule_t modules[3];
  start_counting();
  for (int i = 0; i < 3; i++) CHECK_OK(load_data(&modules[i], code.bytes));
  for (int i = 0; i < 3; i++) {
    CHECK_EQ(answer_of(modules[i]), ANSWER_A);
    CHECK_OK(hipModuleUnload(modules[i]));
  }
  CHECK_EQ(real_loads(), 1);
  CHECK_EQ(live_code(), 0);
}

static void check_the_tool_sees(int calls) {
  check_three_loads_make_one(hipModuleLoadData);
  CHECK_EQ(count_named("tool_loads"), calls);
  CHECK_EQ(count_named("tool_unloads"), calls);
  int before = count_named("tool_other_calls");
  CHECK(getppid() > 0);
  CHECK_EQ(count_named("tool_other_calls"), before + 1);
}

TEST(tool_ahead) { check_the_tool_sees(3); }
TEST(tool_behind) { check_the_tool_sees(1); }

/* That hook goes straight to glibc, so lookups on HIP's handle bypass the shim. Direct calls do not. */
TEST(dlsym_hook_ahead) {
  check_three_loads_make_one(hipModuleLoadData);
  CHECK(dlsym(dlopen("libamdhip64.so", RTLD_NOW), "hipModuleUnload") == BARE(hipModuleUnload));
  CHECK_EQ(count_named("hook_hip_lookups"), 1);
}

TEST(dlsym_hook_behind) {
  void *hip = dlopen("libamdhip64.so", RTLD_NOW);
  check_three_loads_make_one(dlsym(hip, "hipModuleLoadData"));
  int before = count_named("hook_hip_lookups");
  CHECK(dlsym(hip, "hipMalloc"));
  CHECK_EQ(count_named("hook_hip_lookups"), before + 1);
  CHECK(dlsym(hip, "hipModuleUnload") == hipModuleUnload);
  CHECK(count_named("hook_hip_lookups") > before + 1);
}
