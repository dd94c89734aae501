/* A library that links HIP, as a Python extension does, in a process that otherwise has none. */
#include <dlfcn.h>

#include "harness.h"

void share_in_plugin(void) {
  start_counting();
  hipModule_t first = load(read_kernel("a.hsaco"));
  hipModule_t second = load(read_kernel("a.hsaco"));
  CHECK_OK(hipModuleUnload(first));
  CHECK_EQ(answer_of(second), ANSWER_A);
  CHECK_OK(hipModuleUnload(second));
  CHECK_EQ(real_loads(), 1);
  CHECK_EQ(live_code(), 0);
}

bool finds_by_default(const char *name) { return dlsym(RTLD_DEFAULT, name) != NULL; }
