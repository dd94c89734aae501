/* The shim is linked after HIP, so the program's calls never reach it. */
#include <dlfcn.h>

#include "harness.h"
#include "hipshim.h"

TEST(handles_from_every_route_are_the_runtimes) {
  __typeof__(hipModuleLoadData) *found = dlsym(dlopen("libamdhip64.so", RTLD_LAZY), "hipModuleLoadData");
  image code = read_kernel("a.hsaco");
  hipModule_t modules[4];
  for (int i = 0; i < 2; i++) CHECK_OK(found(&modules[i], code.bytes));
  for (int i = 2; i < 4; i++) CHECK_OK(hipshim_module_load(&modules[i], code.bytes, code.size, 0));
  for (int i = 0; i < 4; i++) {
    CHECK_EQ(answer_of(modules[i]), ANSWER_A);
    CHECK_OK(hipModuleUnload(modules[i]));
  }
}
