/* A truncated or inconsistent image gets an error and a message, and the process goes on. */
#include <elf.h>
#include <sys/mman.h>

#include "harness.h"

#define TRUNCATED "warn[truncated-image]"
#define INVALID "warn[invalid-image]"

/* Where the fields of the containers lie. */
enum { BUNDLE_COUNT = 24, FIRST_ENTRY = 32, ENTRY_SIZE = 8, ENTRY_ID_LENGTH = 16, ENTRY_ID = 24 };
enum { COMPRESSED_TOTAL = 8 };

/* Set where the damage is in the device's entry of a plain bundle, which ROCm 7 tells apart. */
static bool is_in_entry;

static bool is_plain_bundle(const char *name) { return strstr(name, ".bundle"); }

static void check_refused(hipError_t code, const hipModule_t *module) {
  CHECK_EQ(hipGetLastError(), code);
  CHECK_EQ(code, is_in_entry && hip_major() >= 7 ? hipErrorInvalidKernelFile : invalid_image_error());
  CHECK(*module == NULL);
}

static void check_refused_as_file(image code, size_t size) {
  hipModule_t module = (hipModule_t)&module;
  write_file("bad.co", code.bytes, size);
  check_refused(hipModuleLoad(&module, "bad.co"), &module);
}

static void check_refused_in_memory(const void *bytes) {
  hipModule_t module = (hipModule_t)&module;
  check_refused(hipModuleLoadData(&module, bytes), &module);
}

static void check_hip_still_works(void) { CHECK_EQ(answer_of(load(read_kernel("a.hsaco"))), ANSWER_A); }

static void load_half_a_file(const char *name) {
  image code = read_kernel(name);
  is_in_entry = is_plain_bundle(name);
  check_refused_as_file(code, code.size / 2);
  char have[32], need[32];
  snprintf(have, sizeof have, "%zu", code.size / 2);
  snprintf(need, sizeof need, "%zu", code.size);
  CHECK_MESSAGE(TRUNCATED, "bad.co", have, need);
  check_hip_still_works();
}

static void load_half_a_buffer(const char *name) {
  image code = read_kernel(name);
  is_in_entry = is_plain_bundle(name);
  check_refused_in_memory(before_guard_page(code, code.size / 2).bytes);
  CHECK_MESSAGE(TRUNCATED);
  check_hip_still_works();
}

/* What the bare runtime finds past the end of a mapped file is a matter of luck. */
TEST(half_an_elf_file_is_refused) { load_half_a_file("many.hsaco"); }
TEST(half_a_large_elf_file_is_refused) { load_half_a_file("large.hsaco"); }
TEST(half_a_bundle_file_is_refused) { load_half_a_file("large.bundle"); }
TEST(half_a_compressed_file_is_refused, "hip 6+") { load_half_a_file("a.v2.zstd"); }
TEST(half_an_elf_in_memory_is_refused, "crashes bare") { load_half_a_buffer("many.hsaco"); }
TEST(half_a_bundle_in_memory_is_refused, "crashes bare") { load_half_a_buffer("large.bundle"); }
TEST(half_a_compressed_bundle_in_memory_is_refused, "crashes bare") { load_half_a_buffer("a.v2.zstd"); }

TEST(truncation_at_any_length_is_refused) {
  const char *names[] = {"a.hsaco", "a.bundle", "a.v2.zstd", "a.v3.zlib"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    image code = read_kernel(names[i]);
    unsigned char *end = before_guard_page(code, code.size).bytes + code.size;
    for (size_t size = 1; size < code.size; size += size < 200 || size + 100 > code.size ? 1 : 37) {
      context("%zu bytes of %s", size, names[i]);
      is_in_entry = is_plain_bundle(names[i]) && memmem(code.bytes, size, THIS_ARCH, strlen(THIS_ARCH));
      check_refused_in_memory(memcpy(end - size, code.bytes, size));
      check_refused_as_file(code, size);
    }
  }
  CHECK_MESSAGE(TRUNCATED);
  check_hip_still_works();
}

TEST(a_truncated_image_is_no_hit_on_the_whole_one) {
  const char *names[] = {"a.hsaco", "large.hsaco", "large.bundle"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    context("%s", names[i]);
    is_in_entry = is_plain_bundle(names[i]);
    image code = read_kernel(names[i]);
    hipModule_t whole = load(code);
    check_refused_in_memory(before_guard_page(code, code.size - 1).bytes);
    check_refused_as_file(code, code.size - 1);
    CHECK_EQ(answer_of(whole), ANSWER_A);
  }
  CHECK_EQ(count_messages(TRUNCATED), 2 * COUNT_OF(names));
}

TEST(an_image_with_an_unreadable_page_is_refused, "crashes bare") {
  const char *names[] = {"many.hsaco", "large.hsaco", "large.bundle"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    context("%s", names[i]);
    image code = read_kernel(names[i]);
    is_in_entry = is_plain_bundle(names[i]);
    CHECK_EQ(mprotect(code.bytes + (128 << 10), 1, PROT_NONE), 0);
    check_refused_in_memory(code.bytes);
  }
  CHECK_EQ(count_messages(TRUNCATED), COUNT_OF(names));
}

TEST(a_pointer_to_unmapped_memory_is_refused, "crashes bare") {
  image nothing = before_guard_page(read_kernel("a.hsaco"), 0);
  check_refused_in_memory(nothing.bytes);
  check_refused_in_memory((void *)1);
  check_refused_in_memory((void *)UINTPTR_MAX);
  CHECK_EQ(count_messages(TRUNCATED), 3);
}

TEST(a_mapped_file_that_has_shrunk_is_refused, "crashes bare") {
  image code = read_kernel("many.hsaco");
  write_file("shrinking.co", code.bytes, code.size);
  FILE *file = fopen("shrinking.co", "rb");
  void *mapping = mmap(NULL, code.size, PROT_READ, MAP_SHARED, fileno(file), 0);
  CHECK(mapping != MAP_FAILED);
  write_file("shrinking.co", code.bytes, code.size / 2);
  check_refused_in_memory(mapping);
  CHECK_MESSAGE(TRUNCATED);
}

/* A file that was given its size first, and whose writer died. */
TEST(an_image_whose_second_half_is_zeros_is_refused) {
  const char *names[] = {"many.hsaco", "large.hsaco", "large.bundle"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    context("%s", names[i]);
    image code = read_kernel(names[i]);
    is_in_entry = is_plain_bundle(names[i]);
    memset(code.bytes + code.size / 2, 0, code.size - code.size / 2);
    check_refused_in_memory(code.bytes);
    check_refused_as_file(code, code.size);
  }
  CHECK_EQ(count_messages(INVALID), 2 * COUNT_OF(names));
}

static void check_lie_refused(image code, size_t offset, size_t width, uint64_t value) {
  context("%#llx at offset %zu", (unsigned long long)value, offset);
  image liar = before_guard_page(code, code.size);
  memcpy(liar.bytes + offset, &value, width);
  check_refused_in_memory(liar.bytes);
  check_refused_as_file(liar, liar.size);
}

static void check_far_values_refused(image code, size_t offset) {
  const uint64_t values[] = {1 << 20, 1ull << 32, 1ull << 47, INT64_MAX, UINT64_MAX - 7};
  for (size_t i = 0; i < COUNT_OF(values); i++) check_lie_refused(code, offset, sizeof *values, values[i]);
}

static size_t section_header(image elf, uint32_t type) {
  const Elf64_Ehdr *header = (const Elf64_Ehdr *)elf.bytes;
  const Elf64_Shdr *section = (const Elf64_Shdr *)(elf.bytes + header->e_shoff);
  while (section->sh_type != type) section++;
  return (const unsigned char *)section - elf.bytes;
}

TEST(elf_headers_that_point_outside_are_refused, "crashes bare") {
  image code = read_kernel("a.hsaco");
  size_t symbols = section_header(code, SHT_DYNSYM);
  check_far_values_refused(code, offsetof(Elf64_Ehdr, e_shoff));
  check_far_values_refused(code, offsetof(Elf64_Ehdr, e_phoff));
  check_far_values_refused(code, symbols + offsetof(Elf64_Shdr, sh_offset));
  check_far_values_refused(code, symbols + offsetof(Elf64_Shdr, sh_size));
  check_lie_refused(code, offsetof(Elf64_Ehdr, e_shnum), sizeof(Elf64_Half), 0xf000);
  check_lie_refused(code, offsetof(Elf64_Ehdr, e_phnum), sizeof(Elf64_Half), 0xf000);
  CHECK(count_messages(TRUNCATED) + count_messages(INVALID) > 0);
  check_hip_still_works();
}

TEST(elf_tables_that_contradict_each_other_are_refused) {
  image code = read_kernel("a.hsaco");
  size_t symbols = section_header(code, SHT_DYNSYM);
  const Elf64_Shdr *table = (const Elf64_Shdr *)(code.bytes + symbols);
  const Elf64_Shdr *notes = (const Elf64_Shdr *)(code.bytes + section_header(code, SHT_NOTE));
  check_lie_refused(code, offsetof(Elf64_Ehdr, e_shstrndx), sizeof(Elf64_Half), 500);
  check_lie_refused(code, symbols + offsetof(Elf64_Shdr, sh_link), sizeof(Elf64_Word), 500);
  check_lie_refused(code, table->sh_offset + sizeof(Elf64_Sym), sizeof(Elf64_Word), 1 << 30);
  check_lie_refused(code, notes->sh_offset + offsetof(Elf64_Nhdr, n_descsz), sizeof(Elf64_Word), 1 << 30);
  CHECK_EQ(count_messages(INVALID), 8);
  check_hip_still_works();
}

TEST(bundle_headers_that_point_outside_are_refused, "crashes bare") {
  image code = read_kernel("b.bundle");
  uint64_t host_id_length;
  memcpy(&host_id_length, code.bytes + FIRST_ENTRY + ENTRY_ID_LENGTH, sizeof host_id_length);
  size_t device_entry = FIRST_ENTRY + ENTRY_ID + host_id_length;
  is_in_entry = true;
  check_far_values_refused(code, device_entry);
  check_far_values_refused(code, device_entry + ENTRY_SIZE);
  check_lie_refused(code, device_entry + ENTRY_SIZE, sizeof(uint64_t), 1000); /* truncates its ELF */
  is_in_entry = false;
  check_far_values_refused(code, device_entry + ENTRY_ID_LENGTH);
  check_far_values_refused(code, BUNDLE_COUNT);
  is_in_entry = false;
  CHECK(count_messages(TRUNCATED) + count_messages(INVALID) > 0);
  check_hip_still_works();
}

TEST(compressed_headers_that_point_outside_are_refused) {
  check_lie_refused(read_kernel("a.v2.zstd"), COMPRESSED_TOTAL, sizeof(uint32_t), UINT32_MAX);
  check_far_values_refused(read_kernel("a.v3.zstd"), COMPRESSED_TOTAL);
  CHECK_EQ(count_messages(TRUNCATED), 12);
}

/* HIP 6 reads 4096 bytes of any bundle's header. */
TEST(a_valid_image_may_end_at_an_unreadable_page) {
  const char *names[] = {"a.hsaco", "a.bundle", "large.hsaco", "large.bundle", "a.v2.zstd"};
  for (size_t i = 0; i < COUNT_OF(names) - (hip_major() < 6); i++) {
    context("%s", names[i]);
    image code = read_kernel(names[i]);
    hipModule_t first = load(before_guard_page(code, code.size));
    CHECK_EQ(answer_of(first), ANSWER_A);
    CHECK(function_of(load(code), "answer") == function_of(first, "answer"));
  }
}
