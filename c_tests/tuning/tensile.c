/* Built under the names of Tensile's benchmark clients, which load one file many times on purpose. */
#include "harness.h"

enum { COPIES = 4 };

static int distinct_launch_addresses(void) {
  uint64_t addresses[COPIES];
  int distinct = 0;
  start_counting();
  for (int copy = 0; copy < COPIES; copy++) {
    CHECK_EQ(answer_of(load_path(KERNEL_PATH("a.hsaco"))), ANSWER_A);
    addresses[copy] = counters().last_kernel;
    int first = 0;
    while (addresses[first] != addresses[copy]) first++;
    distinct += first == copy;
  }
  return distinct;
}

TEST(each_load_runs_at_its_own_address, "passes bare") { CHECK_EQ(distinct_launch_addresses(), COPIES); }

TEST(sharing_can_still_be_asked_for, "HIPSHIM_SHARE=on") { CHECK_EQ(distinct_launch_addresses(), 1); }
