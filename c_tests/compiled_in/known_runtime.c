/* A later release is no obstacle, as long as hipshim knows all its functions. */
#include "libraries.h"

TEST(a_compressed_library_is_held_back) {
  start_hip();
  library opened = open_library("compressed");
  CHECK_EQ(opened.parsed(), 0);
  CHECK_EQ(run_kernel(opened.symbols->answer), ANSWER_A);
}
