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

/* Here the arena cannot tell that a blocking stream is idle, and must record an event. */
TEST(a_free_on_a_blocking_stream_follows_the_null_stream, "SIMGPU_KERNEL_US=200000") {
  hipshim_scratch *arena = new_arena(NULL, MIB);
  hipStream_t blocking = new_blocking_stream(), other = new_stream();
  hipFunction_t answer = function_of(load(read_kernel("a.hsaco")), "answer");
  start_counting();
  char *block = take(arena, MIB, NULL);
  launch(answer, (int *)block, NULL);
  give(arena, block, blocking);
  CHECK(take(arena, MIB, other) == block);
  CHECK_EQ(counters().kernels_run, 1);
}
