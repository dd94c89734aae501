/* The runtime refuses to destroy a stream that has frees outstanding. */
#include "arena.h"

extern int failed_destroys;

TEST(an_arena_closes_after_a_stream_could_not_be_destroyed, "SIMGPU_KERNEL_US=200000") {
  hipshim_scratch *arena = new_arena(NULL, MIB);
  hipStream_t stream = new_stream(), other = new_stream();
  hipFunction_t answer = function_of(load(read_kernel("a.hsaco")), "answer");
  start_counting();
  char *block = take(arena, MIB, stream);
  launch(answer, (int *)block, stream);
  give(arena, block, stream);

  /* During a capture the arena cannot wait for the free. */
  hipGraph_t graph;
  CHECK_OK(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
  CHECK_EQ(hipStreamDestroy(stream), hipErrorUnknown);
  CHECK_EQ(failed_destroys, 1);
  CHECK_EQ(refusal(arena, MIB, other), hipErrorOutOfMemory);
  CHECK_OK(hipStreamEndCapture(stream, &graph));

  CHECK(take(arena, MIB, other) == block);
  CHECK_EQ(counters().kernels_run, 1);
  give(arena, block, other);
  CHECK_OK(hipshim_scratch_destroy(arena));
}
