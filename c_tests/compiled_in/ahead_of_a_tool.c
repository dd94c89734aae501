/* tool_behind.c is linked between hipshim and the runtime. */
#include "libraries.h"

extern int launches_seen;

TEST(the_tool_sees_each_launch_once) {
  const void *kernel = open_library("plain").symbols->answer;
  for (int launches = 1; launches < 4; launches++) {
    CHECK_EQ(run_kernel(kernel), ANSWER_A);
    CHECK_EQ(launches_seen, launches);
  }
}
