/* The simulated GPU and the kernels do what the other tests take for granted. */
#include "harness.h"

TEST(counters_follow_loads_launches_and_unloads, "passes bare") {
  start_counting();
  for (int round = 1; round <= 50; round++) {
    hipModule_t module = load(answering(round));
    CHECK_EQ(answer_of(module), round);
    CHECK_EQ(real_loads(), round);
    CHECK_EQ(live_code(), 1);
    CHECK_EQ(answer_of(module), round);
    CHECK_OK(hipModuleUnload(module));
    CHECK_EQ(live_code(), 0);
  }
  CHECK_EQ(counters().kernels_skipped, 0);
}

TEST(kernels_write_their_answers, "passes bare") {
  const char *names[] = {"a.hsaco",
                         "cuid.hsaco",
                         "large.hsaco",
                         "many.hsaco",
                         "partial_suffix.hsaco",
                         "not_a_kernel.hsaco",
                         "large_variable.hsaco",
                         "a.bundle",
                         "large.bundle",
                         "foreign_state.bundle"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    context("%s", names[i]);
    CHECK_EQ(answer_of(load(read_kernel(names[i]))), ANSWER_A);
  }
  CHECK_EQ(run(function_of(load(read_kernel("b.hsaco")), "helper")), ANSWER_HELPER);
  CHECK_EQ(run(function_of(load(read_kernel("many.hsaco")), "kernel_399")), 399);
  CHECK(read_kernel("large_variable.hsaco").size > 2 << 20);
}
