/* Where some calls may pass hipshim by, or the runtime is unknown, nothing is held back. CMake links this so.
 */
#include "libraries.h"

TEST(nothing_is_held_back, "hip 6+") {
  start_hip();
  library opened = open_library("compressed");
  CHECK_EQ(opened.parsed(), 2);
  CHECK_EQ(run_kernel(opened.symbols->answer), ANSWER_A);
  close_library(opened);
}
