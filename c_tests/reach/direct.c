/* Plain calls, however they are bound. */
#include "harness.h"

TEST(direct_calls_reach_the_shim) {
  hipModule_t first = load(read_kernel("a.hsaco"));
  hipModule_t second = load_path(KERNEL_PATH("a.hsaco"));
  CHECK(function_of(first, "answer") == function_of(second, "answer"));
  CHECK_OK(hipModuleUnload(first));
  CHECK_EQ(answer_of(second), ANSWER_A);
  CHECK_OK(hipModuleUnload(second));
}
