/* The simulated GPU and the kernels do what the other tests take for granted. */
#include <unistd.h>

#include "harness.h"

TEST(counters_follow_loads_launches_and_unloads, "passes bare") {
  start_counting();
  for (int round = 1; round <= 50; round++) {
    hipModule_t module = load(answering(round));
    CHECK_EQ(answer_of(module), round);
    CHECK_EQ(real_loads(), round);
    CHECK_EQ(live_code(), 1);
    CHECK_EQ(answer_of(module), round);
    CHECK_OK(hipModuleUnload(module));
    CHECK_EQ(live_code(), 0);
  }
  CHECK_EQ(counters().kernels_skipped, 0);
}

TEST(kernels_write_their_answers, "passes bare") {
  const char *names[] = {"a.hsaco",
                         "cuid.hsaco",
                         "large.hsaco",
                         "many.hsaco",
                         "partial_suffix.hsaco",
                         "not_a_kernel.hsaco",
                         "large_variable.hsaco",
                         "a.bundle",
                         "large.bundle",
                         "foreign_state.bundle"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    context("%s", names[i]);
    CHECK_EQ(answer_of(load(read_kernel(names[i]))), ANSWER_A);
  }
  CHECK_EQ(run(function_of(load(read_kernel("b.hsaco")), "helper")), ANSWER_HELPER);
  CHECK_EQ(run(function_of(load(read_kernel("many.hsaco")), "kernel_399")), 399);
  CHECK(read_kernel("large_variable.hsaco").size > 2 << 20);
}

static _Atomic bool handled;

static void handle_slowly(hipStream_t stream, hipError_t status, void *unused) {
  (void)stream;
  (void)unused;
  usleep(50000);
  handled = status == hipSuccess;
}

static void queue_a_handler(void) {
  CHECK_OK(hipStreamAddCallback(NULL, handle_slowly, NULL, 0));
  CHECK(handled);
}

/* Otherwise HIP 7's teardown races with the handler that it queues, and sometimes crashes. */
TEST(a_signal_handler_that_is_queued_at_exit_is_waited_for, "hip 7+") {
  if (!simulated()) skip("needs the simulated GPU");
  CHECK_EQ(answer_of(load(read_kernel("a.hsaco"))), ANSWER_A);
  atexit(queue_a_handler);
}

static hipModule_t shared_module;

static void launch_and_wait(int thread) {
  (void)thread;
  hipFunction_t answer = function_of(shared_module, "answer");
  hipStream_t stream;
  int *out;
  CHECK_OK(hipStreamCreate(&stream));
  CHECK_OK(hipHostMalloc((void **)&out, sizeof *out, hipHostMallocDefault));
  for (int round = 0; round < 300; round++) {
    *out = 0;
    launch(answer, out, stream);
    CHECK_OK(hipStreamSynchronize(stream));
    CHECK_EQ(*out, ANSWER_A);
  }
}

TEST(eight_streams_share_four_queues, "hip 6+") {
  shared_module = load(read_kernel("a.hsaco"));
  run_threads(8, launch_and_wait);
}

TEST(each_device_has_its_own_target, "hip 7+", "SIMGPU_TARGETS=gfx1100,gfx90a", "passes bare") {
  if (!simulated()) skip("needs the simulated GPU");
  hipModule_t module;
  CHECK_FAILS(hipModuleLoadData(&module, read_kernel("a.hsaco").bytes));
  CHECK_OK(hipSetDevice(1));
  CHECK_EQ(answer_of(load(read_kernel("a.hsaco"))), ANSWER_A);
}

static size_t free_memory_of(int device) {
  size_t available, total;
  CHECK_OK(hipSetDevice(device));
  CHECK_OK(hipMemGetInfo(&available, &total));
  return available;
}

/* HIP 5 keeps a figure of its own, and never asks the device. */
TEST(free_memory_counts_each_code_object_in_steps_of_2_mib, "hip 6+", "passes bare") {
  if (!simulated()) skip("needs the simulated GPU");
  start_counting();
  const size_t other_device = free_memory_of(1), before = free_memory_of(0);
  hipModule_t modules[] = {load(answering(1)), load(answering(2)), load(read_kernel("large_variable.hsaco"))};
  for (size_t i = 0; i < COUNT_OF(modules); i++) function_of(modules[i], "answer");
  CHECK(counters().code_live_bytes < 5 << 20);
  CHECK_EQ(before - free_memory_of(0), (2 + 2 + 4) << 20);
  CHECK_EQ(free_memory_of(1), other_device);
  CHECK_OK(hipSetDevice(0));
  for (size_t i = 0; i < COUNT_OF(modules); i++) CHECK_OK(hipModuleUnload(modules[i]));
  CHECK_EQ(free_memory_of(0), before);
}

TEST(the_limit_on_code_goes_by_real_bytes, "SIMGPU_CODE_MB=4", "passes bare") {
  start_counting();
  for (int i = 0; i < 10; i++) CHECK_EQ(answer_of(load(answering(i))), i);
  CHECK_EQ(live_code(), 10);
}

/* Each release has fill kernels of its own, with other arguments. On HIP 5 an unaligned fill overruns. */
TEST(a_fill_covers_its_range_and_no_more, "hip 6+", "passes bare") {
  enum { SIZE = 4096 };
  unsigned char *device, host[SIZE];
  CHECK_OK(hipMalloc((void **)&device, SIZE));
  const int ranges[][2] = {{0, SIZE}, {0, 1}, {1, 2}, {3, 1000}, {16, 64}, {5, 27}, {64, 2051}};
  for (size_t i = 0; i < COUNT_OF(ranges); i++) {
    const int start = ranges[i][0], size = ranges[i][1];
    context("%d bytes from %d", size, start);
    memset(host, 0, SIZE);
    CHECK_OK(hipMemcpy(device, host, SIZE, hipMemcpyHostToDevice));
    CHECK_OK(hipMemset(device + start, 0x5a, size));
    CHECK_OK(hipMemcpy(host, device, SIZE, hipMemcpyDeviceToHost));
    for (int at = 0; at < SIZE; at++) CHECK_EQ(host[at], at >= start && at < start + size ? 0x5a : 0);
  }
}

TEST(a_tag_selects_one_release, "hip 7.2") { CHECK(hip_major() == 7 && hip_minor() == 2); }

TEST(a_tag_selects_all_before_a_release, "hip <7.14") { CHECK(!hip_at_least(7, 14)); }

TEST(a_tag_selects_a_release_and_all_after_it, "hip 7.14+") { CHECK(hip_at_least(7, 14)); }
