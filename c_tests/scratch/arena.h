/* Shorthand for the arena's tests. Each of these fails the case on an error. */
#ifndef ARENA_H
#define ARENA_H

#include "harness.h"
#include "hipshim.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define NO_LIMIT 0

static inline hipshim_scratch *new_arena(const hipshim_allocator *backing, size_t limit) {
  hipshim_scratch *arena;
  CHECK_OK(hipshim_scratch_create(&arena, backing, limit));
  return arena;
}

static inline hipStream_t new_stream(void) {
  hipStream_t stream;
  CHECK_OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return stream;
}

static inline hipStream_t new_blocking_stream(void) {
  hipStream_t stream;
  CHECK_OK(hipStreamCreate(&stream));
  return stream;
}

static inline char *take(hipshim_scratch *arena, size_t size, hipStream_t stream) {
  void *block;
  CHECK_OK(hipshim_scratch_alloc(arena, size, stream, &block));
  CHECK_EQ(hipPeekAtLastError(), hipSuccess);
  CHECK(block && (uintptr_t)block % 256 == 0);
  return block;
}

static inline void give(hipshim_scratch *arena, void *block, hipStream_t stream) {
  CHECK_OK(hipshim_scratch_free(arena, block, stream));
  CHECK_EQ(hipPeekAtLastError(), hipSuccess);
}

/* The code of an allocation that is expected to fail. */
static inline hipError_t refusal(hipshim_scratch *arena, size_t size, hipStream_t stream) {
  void *block = &block;
  hipError_t error = hipshim_scratch_alloc(arena, size, stream, &block);
  CHECK(block == NULL);
  return error;
}

static inline hipshim_scratch_stats stats_of(hipshim_scratch *arena) {
  hipshim_scratch_stats stats = {.struct_size = sizeof stats};
  CHECK_OK(hipshim_scratch_get_stats(arena, &stats));
  return stats;
}

#endif
