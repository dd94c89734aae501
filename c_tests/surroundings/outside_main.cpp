// A library that uses modules before main() and at each stage of exit. Each stage says when it is through.
#include <unistd.h>

#include "harness.h"

namespace {

hipModule_t held;

void share_and_fail(const char *stage) {
  context("%s", stage);
  hipModule_t module = load_path(KERNEL_PATH("a.hsaco"));
  CHECK(function_of(module, "answer") == function_of(held, "answer"));
  CHECK_OK(hipModuleUnload(module));
  // A failure makes the shim use its per-thread record and its log.
  CHECK_EQ(hipModuleUnload(module), hipErrorNotFound);
  CHECK_EQ(hipGetLastError(), hipErrorNotFound);
  dprintf(STDOUT_FILENO, "%s\n", stage);
}

struct Global {
  Global() {
    // Exit runs these in reverse, so this one comes after whatever the shim's first call registers.
    atexit([] { share_and_fail("earlier exit handler"); });
    held = load(read_kernel("a.hsaco"));
    dprintf(STDOUT_FILENO, "constructor\n");
    CHECK_EQ(answer_of(held), ANSWER_A);
    share_and_fail("still before main");
  }
  ~Global() { share_and_fail("destructor"); }
} global;

[[maybe_unused]] const int registered = atexit([] { share_and_fail("later exit handler"); });

} // namespace
