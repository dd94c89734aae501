// C++ frameworks report that they are out of memory by throwing.
#include <new>

#include "harness.h"
#include "hipshim.h"

static hipError_t allocate(void *is_full, size_t size, void **out) {
  if (*static_cast<bool *>(is_full)) throw std::bad_alloc();
  return hipMalloc(out, size);
}

static void deallocate(void *, void *region, size_t) { CHECK_OK(hipFree(region)); }

TEST(the_backings_exception_reaches_the_caller) {
  bool is_full = true, caught = false;
  hipshim_allocator allocator = {sizeof allocator, &is_full, allocate, deallocate};
  hipshim_scratch *arena;
  CHECK_OK(hipshim_scratch_create(&arena, &allocator, 4096));
  void *block;
  try {
    (void)hipshim_scratch_alloc(arena, 4096, nullptr, &block);
  } catch (const std::bad_alloc &) {
    caught = true;
  }
  CHECK(caught);

  hipStreamCaptureMode mode = hipStreamCaptureModeGlobal;
  CHECK_OK(hipThreadExchangeStreamCaptureMode(&mode));
  CHECK_EQ(mode, hipStreamCaptureModeGlobal);
  is_full = false;
  CHECK_OK(hipshim_scratch_alloc(arena, 4096, nullptr, &block));
  CHECK_OK(hipshim_scratch_free(arena, block, nullptr));
  CHECK_OK(hipshim_scratch_destroy(arena));
}
