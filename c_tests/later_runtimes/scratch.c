#include "../scratch/arena.h"

/* The second region is first asked for at 60 MiB, which the device refuses. */
TEST(a_failed_attempt_to_grow_leaves_no_error, "SIMGPU_MEMORY_MB=100") {
  hipshim_scratch *arena = new_arena(NULL, NO_LIMIT);
  take(arena, 60 * MIB, NULL);
  take(arena, MIB, NULL);
  CHECK_EQ(stats_of(arena).reserved_bytes, 90 * MIB);
}

TEST(the_arena_leaves_the_programs_error_pending) {
  hipshim_scratch *arena = new_arena(NULL, NO_LIMIT);
  void *block;
  CHECK_EQ(hipSetDevice(-1), hipErrorInvalidDevice);
  CHECK_OK(hipshim_scratch_alloc(arena, MIB, NULL, &block));
  CHECK_OK(hipshim_scratch_free(arena, block, NULL));
  CHECK_OK(hipshim_scratch_destroy(arena));
  CHECK_EQ(hipGetLastError(), hipErrorInvalidDevice);
}
