/* The scratch arena beside HIP's own stream-ordered pool: random blocks of up to 4 MiB, 16 of them live. */
#include <hipshim.h>

#include "bench.h"

/* The program also runs without the shim. */
#pragma weak hipshim_scratch_create
#pragma weak hipshim_scratch_alloc
#pragma weak hipshim_scratch_free

enum { LIVE = 16, BATCH = 500, LARGEST = 4 << 20 };

static hipshim_scratch *arena;
static hipStream_t stream;

static double pair_ns(bool in_arena) {
  static void *live[2][LIVE];
  srand(1);
  double begin = thread_ns();
  for (int i = 0; i < BATCH; i++) {
    void **block = &live[in_arena][rand() % LIVE];
    size_t size = 1 + rand() % LARGEST;
    if (*block)
      CHECK_OK(in_arena ? hipshim_scratch_free(arena, *block, stream) : hipFreeAsync(*block, stream));
    CHECK_OK(in_arena ? hipshim_scratch_alloc(arena, size, stream, block)
                      : hipMallocAsync(block, size, stream));
  }
  CHECK_OK(hipStreamSynchronize(stream));
  return (thread_ns() - begin) / BATCH;
}

void scratch(char **arguments) {
  (void)arguments;
  setenv("DEBUG_HIP_MEM_POOL_VMHEAP", "0", true); /* the simulated GPU has no virtual memory */
  CHECK_OK(hipStreamCreate(&stream));
  CHECK_OK(hipshim_scratch_create(&arena, NULL, 0));
  /* HIP's pool at its best: by default it gives its memory back at every synchronisation. */
  hipMemPool_t pool;
  CHECK_OK(hipDeviceGetDefaultMemPool(&pool, 0));
  CHECK_OK(hipMemPoolSetAttribute(pool, hipMemPoolAttrReleaseThreshold, &(uint64_t){UINT64_MAX}));
  take_turns(pair_ns);
}
