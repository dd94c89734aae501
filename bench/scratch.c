/* The scratch arena beside hipMalloc and HIP's own stream-ordered pool. The three take turns in one process,
 * and each time is the best of its rounds. Prints tab-separated rows under a heading. */
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#include <hipshim.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "simgpu.h"

enum {
  MIB = 1 << 20,
  LIVE = 16,
  RANDOM_PAIRS = 20000,
  RANDOM_ROUNDS = 3,
  WARM_PAIRS = 2000,
  WARM_ROUNDS = 10
};
typedef enum { ARENA, MALLOC, MALLOC_ASYNC, ALLOCATORS } allocator;

static hipshim_scratch *arena;
static hipStream_t stream;

static void check(hipError_t error) {
  if (error == hipSuccess) return;
  fprintf(stderr, "scratch benchmark: %s\n", hipGetErrorName(error));
  exit(EXIT_FAILURE);
}

static double now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

/* Only the simulated GPU counts them. */
static double device_allocations(void) {
  simgpu_read_counters_fn read = (simgpu_read_counters_fn)dlsym(RTLD_DEFAULT, "simgpu_read_counters");
  if (!read) return NAN;
  simgpu_counters counters;
  read(&counters);
  return counters.device_allocs;
}

static void *take(allocator from, size_t size) {
  void *block;
  switch (from) {
    case ARENA: check(hipshim_scratch_alloc(arena, size, stream, &block)); break;
    case MALLOC: check(hipMalloc(&block, size)); break;
    default: check(hipMallocAsync(&block, size, stream));
  }
  return block;
}

static void give(allocator to, void *block) {
  switch (to) {
    case ARENA: check(hipshim_scratch_free(arena, block, stream)); break;
    case MALLOC: check(hipFree(block)); break;
    default: check(hipFreeAsync(block, stream));
  }
}

static double warm_pair_ns(allocator which) {
  give(which, take(which, MIB));
  double start = now_ns();
  for (int i = 0; i < WARM_PAIRS; i++) give(which, take(which, MIB));
  check(hipStreamSynchronize(stream));
  return (now_ns() - start) / WARM_PAIRS;
}

/* With work in flight, a free has to mark its place in the stream. */
static double busy_pair_ns(allocator which) {
  double start = now_ns();
  for (int i = 0; i < WARM_PAIRS; i++) {
    void *block = take(which, MIB);
    check(hipMemsetAsync(block, 0, 4, stream));
    give(which, block);
  }
  check(hipStreamSynchronize(stream));
  return (now_ns() - start) / WARM_PAIRS;
}

static double random_pair_ns(allocator which) {
  void *live[LIVE] = {0};
  srand(1);
  double start = now_ns();
  for (int i = 0; i < RANDOM_PAIRS; i++) {
    void **slot = &live[rand() % LIVE];
    if (*slot) give(which, *slot);
    *slot = take(which, 1 + rand() % (4 * MIB));
  }
  for (int i = 0; i < LIVE; i++) give(which, live[i]);
  check(hipStreamSynchronize(stream));
  return (now_ns() - start) / RANDOM_PAIRS;
}

static void print_row(const char *measure, const double values[ALLOCATORS]) {
  printf("%s\t%.0f\t%.0f\t%.0f\n", measure, values[ARENA], values[MALLOC], values[MALLOC_ASYNC]);
}

static void print_best(const char *measure, double (*time_of)(allocator), int rounds) {
  double best[ALLOCATORS];
  for (int round = 0; round < rounds; round++)
    for (allocator which = 0; which < ALLOCATORS; which++) {
      double time = time_of(which);
      if (round == 0 || time < best[which]) best[which] = time;
    }
  print_row(measure, best);
}

int main(void) {
  check(hipStreamCreate(&stream));
  check(hipshim_scratch_create(&arena, NULL, 0));
  /* HIP's pool at its best: by default it gives its memory back at every synchronisation. */
  hipMemPool_t pool;
  uint64_t keep_everything = UINT64_MAX;
  check(hipDeviceGetDefaultMemPool(&pool, 0));
  check(hipMemPoolSetAttribute(pool, hipMemPoolAttrReleaseThreshold, &keep_everything));

  puts("measure\tarena\thipMalloc\thipMallocAsync");
  print_best("warm allocate and free of 1 MiB (ns)", warm_pair_ns, WARM_ROUNDS);
  print_best("the same, with a 4-byte fill queued in between (ns)", busy_pair_ns, WARM_ROUNDS);

  check(hipshim_scratch_trim(arena));
  check(hipMemPoolTrimTo(pool, 0));
  double allocations[ALLOCATORS];
  for (allocator which = 0; which < ALLOCATORS; which++) {
    double before = device_allocations();
    random_pair_ns(which);
    allocations[which] = device_allocations() - before;
  }
  print_row("device allocations for 20,000 random blocks", allocations);
  print_best("random allocate and free, up to 4 MiB, 16 live (ns)", random_pair_ns, RANDOM_ROUNDS);
  check(hipshim_scratch_destroy(arena));
  return EXIT_SUCCESS;
}
