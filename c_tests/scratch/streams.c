/* Stream order. The simulated GPU delays each kernel, so a block is still in use when it is freed. */
#include <pthread.h>

#include "arena.h"

static hipshim_scratch *arena;
static hipFunction_t answer;

static void start(size_t limit) {
  answer = function_of(load(read_kernel("a.hsaco")), "answer");
  arena = new_arena(NULL, limit);
  start_counting();
}

static char *free_while_in_use(size_t size, hipStream_t stream) {
  char *block = take(arena, size, stream);
  launch(answer, (int *)block, stream);
  give(arena, block, stream);
  if (!simulated()) skip("needs kernels that take their time");
  return block;
}

static bool kernel_has_run(void) { return counters().kernels_run > 0; }

TEST(the_same_stream_reuses_a_block_at_once, "SIMGPU_KERNEL_US=500000") {
  hipStream_t stream = new_stream();
  start(NO_LIMIT);
  char *block = free_while_in_use(KIB, stream);
  CHECK(take(arena, KIB, stream) == block);
  CHECK(!kernel_has_run());
  CHECK_OK(hipStreamSynchronize(stream));
}

TEST(another_stream_reuses_a_block_only_after_the_work, "SIMGPU_KERNEL_US=500000") {
  hipStream_t busy = new_stream(), other = new_stream();
  start(NO_LIMIT);
  char *block = free_while_in_use(2 * MIB, busy);
  CHECK(!kernel_has_run());
  CHECK(take(arena, 2 * MIB, other) != block);
  CHECK_OK(hipStreamSynchronize(busy));
  CHECK(take(arena, 2 * MIB, other) == block);
}

TEST(at_the_limit_another_stream_waits_for_the_work, "SIMGPU_KERNEL_US=200000") {
  hipStream_t busy = new_stream(), other = new_stream();
  start(MIB);
  char *block = free_while_in_use(MIB, busy);
  CHECK(take(arena, MIB, other) == block);
  CHECK(kernel_has_run());
}

/* The two streams are ordered by HIP's rule for the NULL stream alone. */
static void free_behind_implicit_order(hipStream_t user, hipStream_t freer) {
  hipStream_t other = new_stream();
  start(MIB);
  if (!simulated()) skip("needs kernels that take their time");
  char *block = take(arena, MIB, user);
  CHECK_OK(hipStreamSynchronize(freer));
  launch(answer, (int *)block, user);
  give(arena, block, freer);
  CHECK(take(arena, MIB, other) == block);
  CHECK(kernel_has_run());
}

TEST(a_free_on_a_blocking_stream_follows_the_null_stream, "SIMGPU_KERNEL_US=200000") {
  free_behind_implicit_order(NULL, new_blocking_stream());
}

TEST(a_free_on_the_per_thread_stream_follows_the_null_stream, "hip 6+", "SIMGPU_KERNEL_US=200000") {
  free_behind_implicit_order(NULL, hipStreamPerThread);
}

TEST(a_free_on_the_null_stream_follows_blocking_streams, "SIMGPU_KERNEL_US=200000") {
  free_behind_implicit_order(new_blocking_stream(), NULL);
}

TEST(a_free_does_not_order_one_blocking_stream_after_another, "SIMGPU_KERNEL_US=500000") {
  hipStream_t busy = new_blocking_stream(), other = new_blocking_stream();
  start(NO_LIMIT);
  char *block = take(arena, KIB, other);
  free_while_in_use(KIB, busy);
  give(arena, block, other);
  give(arena, take(arena, KIB, other), other);
  CHECK_OK(hipStreamSynchronize(other));
  CHECK(!kernel_has_run());
  CHECK_OK(hipStreamSynchronize(busy));
}

/* Unlike hipFree, a framework's allocator does not wait for the device. */
static hipError_t allocate(void *context, size_t size, void **out) {
  (void)context;
  return hipMalloc(out, size);
}

static void expect_no_work(void *released, void *region, size_t size) {
  CHECK(kernel_has_run());
  CHECK_OK(hipFree(region));
  *(size_t *)released += size;
}

TEST(a_region_is_given_back_only_after_the_work, "SIMGPU_KERNEL_US=200000") {
  size_t released = 0;
  start(NO_LIMIT);
  arena =
      new_arena(&(hipshim_allocator){sizeof(hipshim_allocator), &released, allocate, expect_no_work}, MIB);
  free_while_in_use(MIB, new_stream());
  CHECK_OK(hipshim_scratch_destroy(arena));
  CHECK_EQ(released, MIB);
}

static void *take_on_own_stream(void *unused) {
  (void)unused;
  return take(arena, 2 * MIB, hipStreamPerThread);
}

static void *free_on_own_stream(void *unused) {
  (void)unused;
  return free_while_in_use(2 * MIB, hipStreamPerThread);
}

static char *on_a_new_thread(void *(*body)(void *)) {
  pthread_t thread;
  void *block;
  CHECK_EQ(pthread_create(&thread, NULL, body, NULL), 0);
  CHECK_EQ(pthread_join(thread, &block), 0);
  return block;
}

/* HIP 5.2 crashes when a module's kernel is launched on hipStreamPerThread. */
TEST(each_threads_per_thread_stream_has_its_own_frees, "hip 6+", "SIMGPU_KERNEL_US=500000") {
  start(NO_LIMIT);
  char *block = free_while_in_use(2 * MIB, hipStreamPerThread);
  CHECK(!kernel_has_run());
  CHECK(on_a_new_thread(take_on_own_stream) != block);
  CHECK(take(arena, 2 * MIB, hipStreamPerThread) == block);
  CHECK_OK(hipStreamSynchronize(hipStreamPerThread));
}

TEST(a_block_outlives_the_thread_that_freed_it, "hip 6+", "SIMGPU_KERNEL_US=200000") {
  start(NO_LIMIT);
  char *block = on_a_new_thread(free_on_own_stream);
  CHECK(on_a_new_thread(take_on_own_stream) == block);
  CHECK(kernel_has_run());
}

static void outlive_a_stream(bool is_capturing) {
  start(NO_LIMIT);
  hipStream_t stream = new_stream();
  char *block = free_while_in_use(2 * MIB, stream);
  if (is_capturing) CHECK_OK(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
  CHECK_OK(hipStreamDestroy(stream));

  /* HIP often gives the next stream the same handle, which must not pass for the old stream. */
  hipStream_t successor = new_stream();
  hipGraph_t graph;
  CHECK_OK(hipStreamBeginCapture(successor, hipStreamCaptureModeGlobal));
  CHECK(take(arena, 2 * MIB, NULL) == block);
  CHECK(kernel_has_run());
  CHECK_OK(hipStreamEndCapture(successor, &graph));
}

TEST(a_block_outlives_the_stream_that_freed_it, "SIMGPU_KERNEL_US=200000") { outlive_a_stream(false); }

TEST(a_block_outlives_its_stream_with_the_shim_disabled, "HIPSHIM_DISABLE=1", "SIMGPU_KERNEL_US=200000") {
  outlive_a_stream(false);
}

TEST(a_block_outlives_a_stream_destroyed_in_mid_capture, "SIMGPU_KERNEL_US=200000") {
  outlive_a_stream(true);
}

TEST(the_null_stream_is_refused_while_a_blocking_stream_captures, "hip 6+") {
  start(NO_LIMIT);
  hipStream_t blocking = new_blocking_stream();
  char *block = take(arena, KIB, NULL);
  hipGraph_t graph;
  CHECK_OK(hipStreamBeginCapture(blocking, hipStreamCaptureModeGlobal));
  CHECK_EQ(refusal(arena, KIB, NULL), hipErrorStreamCaptureImplicit);
  CHECK_EQ(hipshim_scratch_free(arena, block, NULL), hipErrorStreamCaptureImplicit);
  CHECK_EQ(hipGetLastError(), hipErrorStreamCaptureImplicit);
  CHECK_OK(hipStreamEndCapture(blocking, &graph));
  give(arena, block, NULL);
}

TEST(a_capturing_stream_is_refused) {
  start(NO_LIMIT);
  hipStream_t stream = new_stream();
  char *block = take(arena, KIB, stream);
  hipGraph_t graph;
  CHECK_OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  CHECK_EQ(refusal(arena, KIB, stream), hipErrorStreamCaptureUnsupported);
  CHECK_EQ(hipshim_scratch_free(arena, block, stream), hipErrorStreamCaptureUnsupported);
  launch(answer, (int *)block, stream);
  CHECK_OK(hipStreamEndCapture(stream, &graph));
  give(arena, block, stream);
}

/* On HIP 6, hipMalloc invalidates any global capture, and so does querying an older event of its stream. */
static void use_the_arena_beside_a_capture(hipStream_t captured) {
  start(NO_LIMIT);
  hipStream_t other = new_stream();
  free_while_in_use(2 * MIB, captured);
  hipGraph_t graph;
  CHECK_OK(hipStreamBeginCapture(captured, hipStreamCaptureModeGlobal));
  give(arena, take(arena, 4 * MIB, other), other);
  on_a_new_thread(take_on_own_stream);
  free_while_in_use(8 * MIB, other);
  CHECK_EQ(hipshim_scratch_trim(arena), hipErrorStreamCaptureUnsupported);
  CHECK_EQ(stats_of(arena).regions, 2);
  CHECK_OK(hipStreamEndCapture(captured, &graph));
  CHECK_OK(hipshim_scratch_trim(arena));
  CHECK_EQ(stats_of(arena).regions, 1);
}

TEST(other_streams_leave_a_capture_intact, "SIMGPU_KERNEL_US=200000") {
  use_the_arena_beside_a_capture(new_stream());
}

TEST(a_free_on_the_null_stream_leaves_a_later_capture_intact, "SIMGPU_KERNEL_US=200000") {
  start(2 * MIB);
  hipStream_t blocking = new_blocking_stream(), other = new_stream();
  char *block = free_while_in_use(2 * MIB, NULL);
  hipGraph_t graph;
  CHECK_OK(hipStreamBeginCapture(blocking, hipStreamCaptureModeGlobal));
  CHECK(take(arena, 2 * MIB, other) == block);
  CHECK_OK(hipStreamEndCapture(blocking, &graph));
}

TEST(other_threads_leave_a_per_thread_capture_intact, "hip 6+", "SIMGPU_KERNEL_US=200000") {
  use_the_arena_beside_a_capture(hipStreamPerThread);
}

/* A block that another stream got too early would hold that stream's bytes. */
static void fill_and_read_back(int index) {
  enum { ROUNDS = 100 };
  hipStream_t stream = index % 2 ? hipStreamPerThread : new_stream();
  int *seen;
  CHECK_OK(hipHostMalloc((void **)&seen, ROUNDS * sizeof *seen, hipHostMallocDefault));
  for (int round = 0; round < ROUNDS; round++) {
    char *block = take(arena, 64 * KIB, stream);
    CHECK_OK(hipMemsetAsync(block, index, 64 * KIB, stream));
    CHECK_OK(hipMemcpyAsync(&seen[round], block, sizeof *seen, hipMemcpyDeviceToHost, stream));
    give(arena, block, stream);
    if (round % 25 == index) CHECK_OK(hipshim_scratch_trim(arena));
  }
  CHECK_OK(hipStreamSynchronize(stream));
  for (int round = 0; round < ROUNDS; round++) CHECK_EQ(seen[round], 0x01010101 * index);
  CHECK_OK(hipHostFree(seen));
  if (stream != hipStreamPerThread) CHECK_OK(hipStreamDestroy(stream));
}

TEST(threads_share_a_tight_arena, "SIMGPU_KERNEL_US=20") {
  enum { THREADS = 8 };
  start(THREADS * 64 * KIB);
  run_threads(THREADS, fill_and_read_back);
  CHECK_OK(hipshim_scratch_destroy(arena));
}
