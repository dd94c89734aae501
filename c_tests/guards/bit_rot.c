/* Whichever byte of an image is changed, loading it and looking into it never ends the process.
 */
#include "harness.h"

static void try_image(image code) {
  hipModule_t module;
  const hipError_t result = hipModuleLoadData(&module, code.bytes);
  CHECK_EQ(hipGetLastError(), result);
  if (result != hipSuccess) return;
  hipFunction_t function;
  const hipError_t found = hipModuleGetFunction(&function, module, "answer");
  if (found == hipErrorNotFound)
    CHECK_MISS_IS_RECORDED();
  else
    CHECK_EQ(hipGetLastError(), found);
  CHECK_OK(hipModuleUnload(module));
}

static void change_each_byte(image code, size_t length) {
  const unsigned char flips[] = {0x01, 0xff};
  for (size_t offset = 0; offset < length; offset++) {
    for (size_t i = 0; i < COUNT_OF(flips); i++) {
      context("byte %zu ^ %#x", offset, flips[i]);
      code.bytes[offset] ^= flips[i];
      try_image(code);
      code.bytes[offset] ^= flips[i];
    }
  }
}

static image guarded(const char *name) {
  image code = read_kernel(name);
  return before_guard_page(code, code.size);
}

static void check_survived(image intact) {
  CHECK_MESSAGE("warn[truncated-image]");
  CHECK_EQ(answer_of(load(intact)), ANSWER_A);
}

TEST(no_changed_byte_of_an_elf_crashes_the_program, "crashes bare") {
  image code = guarded("a.hsaco");
  change_each_byte(code, code.size);
  CHECK_MESSAGE("warn[invalid-image]");
  CHECK_MESSAGE("warn[not-a-kernel]"); /* where the metadata no longer names it */
  check_survived(code);
}

TEST(no_changed_byte_of_a_bundles_header_crashes_the_program, "crashes bare") {
  image code = guarded("a.bundle");
  const char *last_id = "hipv4-amdgcn-amd-amdhsa--" THIS_ARCH;
  const unsigned char *found = memmem(code.bytes, code.size, last_id, strlen(last_id));
  change_each_byte(code, found + strlen(last_id) - code.bytes);
  if (hip_major() == 5) CHECK_MESSAGE("warn[wrong-arch]"); /* a changed id names another GPU */
  check_survived(code);
}
