/* Where some calls may pass hipshim by, or the runtime is unknown, nothing is deferred. CMake links this so.
 */
#include "libraries.h"

TEST(nothing_is_deferred) {
  CHECK_OK(hipFree(NULL));
  library opened = open_library("plain");
  CHECK_EQ(opened.parsed(), 2);
  CHECK_EQ(run_kernel(opened.symbols->answer), ANSWER_A);
  close_library(opened);
}
