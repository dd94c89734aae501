/* Placing blocks, and what each misuse gets. */
#include <stddef.h>

#include "arena.h"

TEST(blocks_are_separate_device_memory) {
  hipFunction_t answer = function_of(load(read_kernel("a.hsaco")), "answer");
  hipshim_scratch *arena = new_arena(NULL, NO_LIMIT);
  size_t sizes[] = {4, 260, 3 * MIB + 4, 256, MIB};
  char *blocks[COUNT_OF(sizes)];
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    blocks[i] = take(arena, sizes[i], NULL);
    CHECK_OK(hipMemset(blocks[i], (int)i, sizes[i]));
  }
  launch(answer, (int *)take(arena, 4, NULL), NULL);
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    CHECK_EQ(read_device_int(blocks[i]), 0x01010101 * i);
    CHECK_EQ(read_device_int(blocks[i] + sizes[i] - 4), 0x01010101 * i);
  }
  launch(answer, (int *)blocks[0], NULL);
  CHECK_EQ(read_device_int(blocks[0]), ANSWER_A);
}

TEST(the_smallest_hole_is_used_and_neighbours_merge) {
  hipshim_scratch *arena = new_arena(NULL, NO_LIMIT);
  char *large = take(arena, 8 * KIB, NULL), *between = take(arena, KIB, NULL);
  char *small = take(arena, 2 * KIB, NULL);
  take(arena, KIB, NULL);
  give(arena, large, NULL);
  give(arena, small, NULL);
  CHECK(take(arena, 2 * KIB, NULL) == small);
  give(arena, small, NULL);
  give(arena, between, NULL);
  CHECK(take(arena, 11 * KIB, NULL) == large);
}

TEST(twenty_thousand_blocks_need_few_device_allocations) {
  hipshim_scratch *arena = new_arena(NULL, NO_LIMIT);
  start_counting();
  char *live[16] = {0};
  srand(1);
  for (int i = 0; i < 20000; i++) {
    char **slot = &live[rand() % COUNT_OF(live)];
    give(arena, *slot, NULL);
    *slot = take(arena, 1 + rand() % (4 * MIB), NULL);
  }
  CHECK_EQ(stats_of(arena).allocations, 20000);
  CHECK_EQ(stats_of(arena).blocks, 16);
  CHECK_EQ(counters().device_allocs, stats_of(arena).backing_allocations);
  CHECK(counters().device_allocs <= 16);

  for (size_t i = 0; i < COUNT_OF(live); i++) give(arena, live[i], NULL);
  CHECK_OK(hipshim_scratch_destroy(arena));
  CHECK_EQ(counters().device_live_bytes, 0);
}

TEST(trim_gives_back_only_unused_regions) {
  hipshim_scratch *arena = new_arena(NULL, NO_LIMIT);
  start_counting();
  take(arena, 2 * MIB, NULL);
  give(arena, take(arena, 8 * MIB, NULL), NULL);
  CHECK_OK(hipshim_scratch_trim(arena));
  hipshim_scratch_stats stats = stats_of(arena);
  CHECK_EQ(stats.regions, 1);
  CHECK_EQ(stats.reserved_bytes, 2 * MIB);
  CHECK_EQ(stats.used_bytes, 2 * MIB);
  CHECK_EQ(stats.peak_used_bytes, 10 * MIB);
  CHECK_EQ(counters().device_live_bytes, 2 * MIB);
}

TEST(a_zero_size_is_the_null_block) {
  hipshim_scratch *arena = new_arena(NULL, NO_LIMIT);
  void *block = &block;
  CHECK_OK(hipshim_scratch_alloc(arena, 0, NULL, &block));
  CHECK(block == NULL);
  give(arena, NULL, NULL);
  CHECK_EQ(stats_of(arena).regions, 0);
}

TEST(bad_frees_change_nothing) {
  hipshim_scratch *arena = new_arena(NULL, NO_LIMIT), *other = new_arena(NULL, NO_LIMIT);
  char *kept = take(arena, KIB, NULL), *freed = take(arena, KIB, NULL);
  give(arena, freed, NULL);
  void *bad[] = {freed, kept + 256, take(other, KIB, NULL), &arena};
  for (size_t i = 0; i < COUNT_OF(bad); i++)
    CHECK_EQ(hipshim_scratch_free(arena, bad[i], NULL), hipErrorInvalidValue);
  CHECK_EQ(stats_of(arena).used_bytes, KIB);
  CHECK(take(arena, KIB, NULL) == freed);
  CHECK(take(arena, KIB, NULL) == freed + KIB);
}

TEST(destroy_is_refused_while_a_block_is_out) {
  hipshim_scratch *arena = new_arena(NULL, NO_LIMIT);
  char *block = take(arena, KIB, NULL);
  CHECK_EQ(hipshim_scratch_destroy(arena), hipErrorIllegalState);
  CHECK_OK(hipMemset(block, 0, KIB));
  give(arena, block, NULL);
  CHECK_OK(hipshim_scratch_destroy(arena));
}

TEST(null_and_destroyed_arenas_are_refused) {
  hipshim_scratch *destroyed = new_arena(NULL, NO_LIMIT);
  CHECK_OK(hipshim_scratch_destroy(destroyed));
  char *block = take(new_arena(NULL, NO_LIMIT), KIB, NULL);
  hipshim_scratch_stats stats = {.struct_size = sizeof stats};
  hipshim_scratch *bad[] = {destroyed, NULL, (hipshim_scratch *)&stats};
  for (size_t i = 0; i < COUNT_OF(bad); i++) {
    hipError_t code = bad[i] ? hipErrorInvalidHandle : hipErrorInvalidValue;
    CHECK_EQ(refusal(bad[i], KIB, NULL), code);
    CHECK_EQ(hipshim_scratch_free(bad[i], block, NULL), code);
    CHECK_EQ(hipshim_scratch_trim(bad[i]), code);
    CHECK_EQ(hipshim_scratch_get_stats(bad[i], &stats), code);
    CHECK_EQ(hipshim_scratch_destroy(bad[i]), code);
  }
}

TEST(bad_arguments_are_refused) {
  hipshim_scratch *arena = new_arena(NULL, NO_LIMIT);
  CHECK_EQ(hipshim_scratch_create(NULL, NULL, NO_LIMIT), hipErrorInvalidValue);
  CHECK_EQ(hipshim_scratch_alloc(arena, KIB, NULL, NULL), hipErrorInvalidValue);
  CHECK_EQ(hipshim_scratch_get_stats(arena, NULL), hipErrorInvalidValue);
  CHECK_EQ(hipshim_scratch_get_stats(arena, &(hipshim_scratch_stats){0}), hipErrorInvalidValue);
  CHECK_EQ(refusal(arena, SIZE_MAX, NULL), hipErrorOutOfMemory);
  CHECK_EQ(refusal(arena, SIZE_MAX / 2, NULL), hipErrorOutOfMemory);
}

TEST(a_destroyed_stream_is_refused) {
  hipError_t expected = hip_major() < 6 ? hipErrorInvalidValue : hipErrorContextIsDestroyed;
  hipshim_scratch *arena = new_arena(NULL, NO_LIMIT);
  hipStream_t streams[] = {new_stream(), new_blocking_stream()};
  char *block = take(arena, KIB, NULL);
  for (size_t i = 0; i < COUNT_OF(streams); i++) {
    give(arena, take(arena, KIB, streams[i]), streams[i]);
    CHECK_OK(hipStreamDestroy(streams[i]));
    CHECK_EQ(refusal(arena, KIB, streams[i]), expected);
    CHECK_EQ(hipshim_scratch_free(arena, block, streams[i]), expected);
  }
  (void)hipGetLastError();
  give(arena, block, NULL);
  CHECK_OK(hipshim_scratch_destroy(arena));
}

TEST(an_older_callers_statistics_are_not_overrun) {
  hipshim_scratch *arena = new_arena(NULL, NO_LIMIT);
  take(arena, KIB, NULL);
  hipshim_scratch_stats stats = {.struct_size = offsetof(hipshim_scratch_stats, blocks), .blocks = 77};
  CHECK_OK(hipshim_scratch_get_stats(arena, &stats));
  CHECK_EQ(stats.regions, 1);
  CHECK_EQ(stats.blocks, 77);
}

TEST(an_arena_belongs_to_one_device) {
  need_two_devices();
  hipStream_t foreign = new_stream();
  CHECK_OK(hipSetDevice(1));
  hipshim_scratch *arena = new_arena(NULL, NO_LIMIT);
  char *block = take(arena, KIB, NULL);
  hipPointerAttribute_t attributes;
  CHECK_OK(hipPointerGetAttributes(&attributes, block));
  CHECK_EQ(attributes.device, 1);
  CHECK_EQ(refusal(arena, KIB, foreign), hipErrorInvalidDevice);
  CHECK_EQ(hipshim_scratch_free(arena, block, foreign), hipErrorInvalidDevice);

  CHECK_OK(hipSetDevice(0));
  CHECK_EQ(refusal(arena, KIB, NULL), hipErrorInvalidDevice);
  CHECK_EQ(hipshim_scratch_free(arena, block, NULL), hipErrorInvalidDevice);
  CHECK_OK(hipSetDevice(1));
  give(arena, block, NULL);
  CHECK_OK(hipSetDevice(0));
  CHECK_OK(hipshim_scratch_destroy(arena));
}

TEST(the_programs_error_stays_pending, "hip 7+") {
  hipshim_scratch *arena = new_arena(NULL, NO_LIMIT);
  void *block;
  CHECK_EQ(hipSetDevice(-1), hipErrorInvalidDevice);
  CHECK_OK(hipshim_scratch_alloc(arena, MIB, NULL, &block));
  CHECK_OK(hipshim_scratch_free(arena, block, NULL));
  CHECK_OK(hipshim_scratch_destroy(arena));
  CHECK_EQ(hipGetLastError(), hipErrorInvalidDevice);
}
