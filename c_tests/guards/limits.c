/* Past one of its limits the shim stops examining an image, and forwards it unshared. */
#include <sys/resource.h>

#include "harness.h"

#define PAST_LIMIT "info[past-limit]"
#define DEVICE_ID "hipv4-amdgcn-amd-amdhsa--"

enum { ENTRY_LIMIT = 4096, CODE_OFFSET = 1 << 20, FILLER_OFFSET = 2 << 20 };
static const uint64_t IMAGE_LIMIT = 2ull << 30;

static unsigned char *append(unsigned char *at, uint64_t number) {
  return mempcpy(at, &number, sizeof number);
}

static unsigned char *append_entry(unsigned char *at, uint64_t offset, uint64_t size, const char *id) {
  return mempcpy(append(append(append(at, offset), size), strlen(id)), id, strlen(id));
}

/* A bundle of host entries, the last of which fills it with zeros up to `size`, and then a.hsaco. */
static image bundle_of(uint64_t entries, uint64_t size) {
  image code = read_kernel("a.hsaco");
  image bundle = new_image(size);
  memcpy(bundle.bytes + CODE_OFFSET, code.bytes, code.size);
  unsigned char *at =
      append((unsigned char *)stpcpy((char *)bundle.bytes, "__CLANG_OFFLOAD_BUNDLE__"), entries);
  for (uint64_t entry = 2; entry <= entries; entry++)
    at = append_entry(at, FILLER_OFFSET, entry == entries ? size - FILLER_OFFSET : 0,
                      "host-x86_64-unknown-linux-gnu");
  append_entry(at, CODE_OFFSET, code.size, DEVICE_ID THIS_ARCH);
  return bundle;
}

static long peak_mib(void) {
  struct rusage usage;
  CHECK_EQ(getrusage(RUSAGE_SELF, &usage), 0);
  return usage.ru_maxrss >> 10;
}

/* Whether the runtime takes such an image is its own affair. */
static void check_forwarded_unshared(image code) {
  hipModule_t modules[3];
  hipError_t bare = BARE(hipModuleLoadData)(&modules[0], code.bytes);
  long peak_before = peak_mib();
  CHECK_EQ(hipModuleLoadData(&modules[1], code.bytes), bare);
  CHECK_EQ(hipModuleLoadData(&modules[2], code.bytes), bare);
  CHECK(peak_mib() - peak_before < 64);
  CHECK_MESSAGE(PAST_LIMIT);
  if (bare != hipSuccess) return;
  CHECK_EQ(answer_of(modules[2]), ANSWER_A);
  CHECK(function_of(modules[1], "answer") != function_of(modules[2], "answer"));
  CHECK_OK(hipModuleUnload(modules[1]));
  CHECK_OK(hipModuleUnload(modules[2]));
}

TEST(a_bundle_at_the_entry_limit_is_shared, "hip 5", "HIPSHIM_LOG=info") {
  image bundle = bundle_of(ENTRY_LIMIT, FILLER_OFFSET + 1);
  CHECK(function_of(load(bundle), "answer") == function_of(load(bundle), "answer"));
  CHECK_EQ(count_messages(PAST_LIMIT), 0);
}

TEST(a_bundle_past_the_entry_limit_is_forwarded, "HIPSHIM_LOG=info") {
  check_forwarded_unshared(bundle_of(ENTRY_LIMIT + 1, FILLER_OFFSET + 1));
}

TEST(an_image_past_the_size_limit_is_forwarded, "HIPSHIM_LOG=info") {
  check_forwarded_unshared(bundle_of(2, IMAGE_LIMIT + 1));
}

TEST(an_image_as_large_as_a_vendors_is_shared) {
  image bundle = bundle_of(2, 128 << 20);
  hipModule_t first = load(bundle);
  CHECK_EQ(answer_of(first), ANSWER_A);
  CHECK(function_of(load(bundle), "answer") == function_of(first, "answer"));
}

/* Keeping needs the image's state during the load, so this would be the moment to decompress it.
 * The shim reserves the claimed size without touching it, but AddressSanitizer would touch an eighth. */
TEST(a_claim_to_decompress_past_the_limit_is_forwarded, "hip 6+", "HIPSHIM_LOG=info", "HIPSHIM_KEEP=1M",
     "no asan") {
  enum { DECOMPRESSED_SIZE = 16 };
  image code = read_kernel("a.v3.zstd");
  append(code.bytes + DECOMPRESSED_SIZE, (4ull << 30) + 1);
  check_forwarded_unshared(code);
}

TEST(a_truncated_image_is_refused_even_past_a_limit, "HIPSHIM_LOG=info") {
  image truncated = before_guard_page(bundle_of(2, IMAGE_LIMIT + 1), FILLER_OFFSET);
  write_file("cut.co", truncated.bytes, truncated.size);
  hipModule_t module;
  hipError_t refused = invalid_image_error();
  CHECK_EQ(hipModuleLoadData(&module, truncated.bytes), refused);
  CHECK_EQ(hipModuleLoad(&module, "cut.co"), refused);
  CHECK_EQ(count_messages("warn[truncated-image]"), 2);
  CHECK_EQ(count_messages(PAST_LIMIT), 0);
}
