/* HIPSHIM_KEEP: unloaded code stays for reuse, within bounds. */
#include "harness.h"

/* Loads, runs and unloads. Returns whether the code was on the device already. */
static bool use(image code, int answer) {
  uint64_t before = real_loads();
  hipModule_t module = load(code);
  CHECK_EQ(answer_of(module), answer);
  CHECK_OK(hipModuleUnload(module));
  return real_loads() == before;
}

static bool use_small(int answer) { return use(answering(answer), answer); }

/* Just over 3 MiB. */
static image large(int answer) { return set_answer(read_kernel("large.hsaco"), answer); }
static bool use_large(int answer) { return use(large(answer), answer); }

TEST(a_loop_of_load_and_unload_makes_one_real_load, "HIPSHIM_KEEP=16M") {
  const char *paths[] = {KERNEL_PATH("a.hsaco"), KERNEL_PATH("a.bundle"), KERNEL_PATH("large.hsaco")};
  start_counting();
  for (size_t i = 0; i < 20 * COUNT_OF(paths); i++) {
    hipModule_t module = load_path(paths[i % COUNT_OF(paths)]);
    CHECK_EQ(answer_of(module), ANSWER_A);
    CHECK_OK(hipModuleUnload(module));
  }
  CHECK_EQ(real_loads(), COUNT_OF(paths));
  CHECK_EQ(count_messages(""), 0);
}

TEST(the_least_recently_used_code_goes_first, "HIPSHIM_KEEP=7M") {
  start_counting();
  CHECK(!use_large(1));
  CHECK(!use_large(2));
  CHECK(use_large(1));
  CHECK(!use_large(3));
  CHECK_EQ(live_code(), 2);
  CHECK(use_large(1));
  CHECK(use_large(3));
  CHECK(!use_large(2));
  CHECK_EQ(live_code(), 2);
}

TEST(the_budget_is_exact) {
  char budget[32];
  snprintf(budget, sizeof budget, "%zu", 3 * answering(0).size - 1);
  setenv("HIPSHIM_KEEP", budget, true);
  start_counting();
  for (int answer = 1; answer <= 5; answer++) use_small(answer);
  CHECK_EQ(live_code(), 2);
}

TEST(held_code_takes_none_of_the_budget, "HIPSHIM_KEEP=4M") {
  start_counting();
  use_large(1);
  hipModule_t held = load(large(1));
  CHECK(!use_large(2));
  CHECK(use_large(2));
  CHECK(!use_large(3));
  CHECK_EQ(answer_of(held), 1);
  CHECK_EQ(live_code(), 2);
}

TEST(code_larger_than_the_budget_is_freed_and_evicts_nothing, "HIPSHIM_KEEP=1M") {
  start_counting();
  use_small(1);
  use_large(2);
  CHECK_EQ(live_code(), 1);
  CHECK(use_small(1));
}

TEST(compressed_code_counts_at_its_decompressed_size, "hip 6+", "HIPSHIM_KEEP=1M") {
  start_counting();
  use(read_kernel("large.v2.zstd"), ANSWER_A);
  CHECK_EQ(live_code(), 0);
  use(read_kernel("a.v2.zstd"), ANSWER_A);
  CHECK(use(read_kernel("a.v2.zstd"), ANSWER_A));
}

TEST(at_most_1024_modules_are_kept, "HIPSHIM_KEEP=1G") {
  start_counting();
  for (int answer = 1; answer <= 1030; answer++) CHECK_OK(hipModuleUnload(load(answering(answer))));
  CHECK_EQ(live_code(), 1024);
  CHECK(use_small(7));
  CHECK(!use_small(6));
}

TEST(code_with_state_is_never_kept, "HIPSHIM_KEEP=64M") {
  const char *names[] = {"variable.hsaco", "local_static.hsaco", "large_variable.hsaco", "variable.bundle",
                         "variable.v2.zstd"};
  start_counting();
  use_small(1);
  for (size_t i = 0; i < COUNT_OF(names) - (hip_major() < 6); i++) {
    context("%s", names[i]);
    for (int round = 0; round < 2; round++) {
      hipModule_t module = load(read_kernel(names[i]));
      CHECK_EQ(run(function_of(module, "next")), COUNTER_START);
      CHECK_OK(hipModuleUnload(module));
      CHECK_EQ(live_code(), 1);
    }
  }
}

TEST(nothing_is_kept_with_sharing_off, "HIPSHIM_KEEP=1M", "HIPSHIM_SHARE=off", "HIPSHIM_LOG=info") {
  start_counting();
  use_small(1);
  CHECK_EQ(live_code(), 0);
  CHECK_MESSAGE("info[active]");
}

TEST(kept_code_serves_only_its_own_device, "HIPSHIM_KEEP=1M") {
  need_two_devices();
  for (int round = 0; round < 4; round++) {
    CHECK_OK(hipSetDevice(round % 2));
    if (round == 0) start_counting();
    CHECK_EQ(use_small(1), round >= 2);
  }
}

TEST(the_old_handle_of_kept_code_stays_dead, "HIPSHIM_KEEP=1M") {
  start_counting();
  hipModule_t old = load(answering(1));
  CHECK_OK(hipModuleUnload(old));
  hipFunction_t function;
  CHECK_EQ(hipModuleGetFunction(&function, old, "answer"), hipErrorNotFound);
  hipModule_t again = load(answering(1));
  CHECK_EQ(hipModuleUnload(old), hipErrorNotFound);
  CHECK_EQ(hipGetLastError(), hipErrorNotFound);
  CHECK_MESSAGE("warn[double-unload]");
  CHECK_EQ(answer_of(again), 1);
  CHECK_EQ(real_loads(), 1);
}

TEST(kept_code_is_evicted_when_the_device_is_full, "HIPSHIM_KEEP=1G", "SIMGPU_CODE_MB=8") {
  start_counting();
  hipModule_t held = load(large(100));
  for (int answer = 1; answer <= 5; answer++) {
    hipModule_t module = load(large(answer));
    CHECK_OK(hipPeekAtLastError());
    CHECK_EQ(answer_of(module), answer);
    CHECK_OK(hipModuleUnload(module));
    CHECK_EQ(live_code(), 2);
  }
  CHECK(use_large(5));
  CHECK_EQ(answer_of(held), 100);
  CHECK_EQ(count_messages(""), 0);
}

TEST(kept_code_is_evicted_for_code_with_state, "HIPSHIM_KEEP=1G", "SIMGPU_CODE_MB=5") {
  start_counting();
  use_large(1);
  CHECK_EQ(live_code(), 1);
  CHECK_EQ(answer_of(load_path(KERNEL_PATH("large_variable.hsaco"))), ANSWER_A);
}

TEST(a_load_that_cannot_fit_after_every_eviction_fails, "HIPSHIM_KEEP=1G", "SIMGPU_CODE_MB=5") {
  start_counting();
  hipModule_t held = load(large(1));
  CHECK_OK(hipModuleUnload(load(answering(2))));
  hipModule_t module;
  hipError_t bare = BARE(hipModuleLoadData)(&module, large(3).bytes);
  CHECK(bare != hipSuccess);
  CHECK_EQ(hipModuleLoadData(&module, large(3).bytes), bare);
  CHECK_EQ(hipGetLastError(), bare);
  CHECK_MESSAGE("warn[out-of-modules]");
  CHECK_EQ(answer_of(held), 1);
}

TEST(a_load_that_fails_for_another_reason_evicts_nothing, "HIPSHIM_KEEP=1M") {
  start_counting();
  use_small(1);
  hipModule_t module;
  CHECK_FAILS(hipModuleLoad(&module, KERNEL_PATH("other_arch.hsaco")));
  CHECK_FAILS(hipModuleLoad(&module, "missing.hsaco"));
  CHECK_FAILS(hipModuleLoadData(&module, "this is no code object"));
  CHECK(use_small(1));
}

TEST(nothing_is_evicted_until_a_capture_ends, "HIPSHIM_KEEP=4M", "SIMGPU_CODE_MB=8") {
  start_counting();
  use_large(1);
  hipModule_t held = load(large(2));
  CHECK_EQ(live_code(), 2);
  hipStream_t stream;
  hipGraph_t graph;
  CHECK_OK(hipStreamCreate(&stream));
  CHECK_OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  uint64_t live = counters().code_live;

  CHECK_OK(hipModuleUnload(held)); /* outside a capture, this would push 1 out */
  hipModule_t module;
  CHECK_FAILS(hipModuleLoadData(&module, large(3).bytes));
  CHECK_MESSAGE("warn[out-of-modules]");
  CHECK_EQ(counters().code_live, live);
  CHECK_OK(hipStreamEndCapture(stream, &graph));
  CHECK_EQ(counters().code_live, live - 1);

  CHECK_EQ(answer_of(load(large(3))), 3);
  CHECK(use_large(2)); /* it was 1 that was evicted */
}
