/* Where regions come from, and what happens when they run out. */
#include "arena.h"

/* A framework's allocator, as awkward as a case asks. */
typedef struct {
  size_t misalignment, live_bytes;
  hipError_t failure;
  hipshim_scratch *trims; /* on each call, as a framework under pressure might */
} framework;

static hipError_t allocate(void *context, size_t size, void **out) {
  framework *self = context;
  if (self->trims) CHECK_OK(hipshim_scratch_trim(self->trims));
  if (self->failure) return self->failure;
  char *memory;
  CHECK_OK(hipMalloc((void **)&memory, size + self->misalignment));
  self->live_bytes += size;
  *out = memory + self->misalignment;
  return hipSuccess;
}

static void deallocate(void *context, void *region, size_t size) {
  framework *self = context;
  if (self->trims) CHECK_OK(hipshim_scratch_trim(self->trims));
  self->live_bytes -= size;
  CHECK_OK(hipFree((char *)region - self->misalignment));
}

static hipshim_allocator allocator_of(framework *self) {
  return (hipshim_allocator){sizeof(hipshim_allocator), self, allocate, deallocate};
}

static hipshim_scratch *arena_over(framework *self, size_t limit) {
  hipshim_allocator allocator = allocator_of(self);
  return new_arena(&allocator, limit);
}

TEST(a_misaligned_backing_gets_all_its_memory_back) {
  framework host = {.misalignment = 16};
  hipshim_scratch *arena = arena_over(&host, NO_LIMIT);
  char *block = take(arena, 4 * MIB, NULL);
  CHECK_OK(hipMemset(block, 1, 4 * MIB));
  CHECK_EQ(host.live_bytes, stats_of(arena).reserved_bytes);
  give(arena, block, NULL);
  CHECK_OK(hipshim_scratch_destroy(arena));
  CHECK_EQ(host.live_bytes, 0);
}

TEST(the_backing_may_call_the_arena) {
  framework host = {0};
  hipshim_scratch *arena = host.trims = arena_over(&host, NO_LIMIT);
  give(arena, take(arena, 2 * MIB, NULL), NULL);
  take(arena, 4 * MIB, NULL);
  CHECK_EQ(host.live_bytes, 4 * MIB);
}

static hipError_t allocate_after_unloading(void *module, size_t size, void **out) {
  CHECK_OK(hipModuleUnload(module));
  return hipMalloc(out, size);
}

/* A framework's garbage collector may run in its allocator, and finalise a shared module. */
TEST(the_backing_may_unload_a_module) {
  hipModule_t first = load(read_kernel("a.hsaco")), second = load(read_kernel("a.hsaco"));
  hipshim_allocator allocator = {sizeof allocator, first, allocate_after_unloading, deallocate};
  take(new_arena(&allocator, NO_LIMIT), MIB, NULL);
  CHECK_EQ(answer_of(second), ANSWER_A);
}

TEST(the_backings_error_is_passed_on) {
  framework host = {.failure = hipErrorNotSupported};
  hipshim_scratch *arena = arena_over(&host, 2 * MIB);
  CHECK_EQ(refusal(arena, MIB, NULL), hipErrorNotSupported);
  host.failure = hipSuccess;
  take(arena, 2 * MIB, NULL);
}

TEST(an_incomplete_backing_is_refused) {
  hipshim_allocator bad[] = {allocator_of(NULL), allocator_of(NULL), allocator_of(NULL)};
  bad[0].struct_size = sizeof(size_t);
  bad[1].allocate = NULL;
  bad[2].deallocate = NULL;
  for (size_t i = 0; i < COUNT_OF(bad); i++) {
    hipshim_scratch *arena = (hipshim_scratch *)bad;
    CHECK_EQ(hipshim_scratch_create(&arena, &bad[i], NO_LIMIT), hipErrorInvalidValue);
    CHECK(arena == NULL);
  }
}

TEST(empty_regions_are_traded_in_at_the_limit) {
  framework host = {0};
  hipshim_scratch *arena = arena_over(&host, 8 * MIB);
  char *blocks[8];
  for (size_t i = 0; i < COUNT_OF(blocks); i++) blocks[i] = take(arena, MIB, NULL);
  CHECK_EQ(stats_of(arena).regions, 3);
  CHECK_EQ(refusal(arena, 1, NULL), hipErrorOutOfMemory);
  for (size_t i = 0; i < COUNT_OF(blocks); i++) give(arena, blocks[i], NULL);

  CHECK_EQ(refusal(arena, 8 * MIB + 1, NULL), hipErrorOutOfMemory);
  take(arena, 8 * MIB, NULL);
  CHECK_EQ(stats_of(arena).regions, 1);
  CHECK_EQ(host.live_bytes, 8 * MIB);
}

/* take() checks that the failed attempts leave no error behind. */
TEST(a_full_device_gets_smaller_requests_and_empty_regions, "SIMGPU_MEMORY_MB=100") {
  if (!simulated()) skip("needs a small device");
  hipshim_scratch *arena = new_arena(NULL, NO_LIMIT);
  char *large = take(arena, 60 * MIB, NULL), *small = take(arena, MIB, NULL);
  CHECK_EQ(stats_of(arena).reserved_bytes, 90 * MIB);
  CHECK_EQ(refusal(arena, 80 * MIB, NULL), hipErrorOutOfMemory);
  give(arena, large, NULL);
  give(arena, small, NULL);
  take(arena, 80 * MIB, NULL);
  CHECK_EQ(stats_of(arena).reserved_bytes, 80 * MIB);
}
