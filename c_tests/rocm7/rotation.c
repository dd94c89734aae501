#include "hipshim.h"
#include "rocm7.h"

TEST(rotation_lookups_leave_no_error) {
  hipshim_rotation *rotation;
  CHECK_OK(hipshim_rotation_create(&rotation, 3));
  CHECK_OK(hipshim_rotation_add_file(rotation, KERNEL_PATH("a.hsaco"), 0));
  CHECK_OK(hipshim_rotation_add_file(rotation, KERNEL_PATH("many.hsaco"), 0));
  CHECK_OK(hipshim_rotation_add_file(rotation, KERNEL_PATH("b.v2.zstd"), HIPSHIM_ROTATE_BASE_ONLY));

  /* In the first image, in a later one, and in slot 0 alone. */
  const char *names[] = {"answer", "kernel_7", "helper"};
  const int answers[] = {ANSWER_A, 7, ANSWER_HELPER};
  hipFunction_t function;
  for (unsigned slot = 0; slot < 3; slot++)
    for (size_t i = 0; i < COUNT_OF(names); i++) {
      context("%s in slot %u", names[i], slot);
      CHECK_OK(hipshim_rotation_get_function(rotation, slot, names[i], &function));
      CHECK_SLOTS(hipSuccess, hipSuccess);
      CHECK_EQ(run(function), answers[i]);
    }

  CHECK_EQ(hipshim_rotation_get_function(rotation, 1, "absent", &function), hipErrorNotFound);
  CHECK_SLOTS(error_left_by_a_miss(), hipErrorNotFound);
  CHECK_OK(hipshim_rotation_destroy(rotation));
}
