/* Bytes that are no image, with just enough of a header to lead the runtime astray. */
#include <dirent.h>
#include <elf.h>

#include "harness.h"

enum { VERSION_AT = 4, STORED_SIZE_AT = 8, V3_DECOMPRESSED_SIZE_AT = 16 };

static void check_refused(image code) {
  hipModule_t module;
  CHECK_EQ(hipModuleLoadData(&module, code.bytes), invalid_image_error());
  CHECK_EQ(hipGetLastError(), invalid_image_error());
  write_file("junk", code.bytes, code.size);
  CHECK_FAILS(hipModuleLoad(&module, "junk"));
  CHECK_MESSAGE("warn[invalid-image]");
}

static image changed(const char *name, size_t offset, size_t width, uint64_t value) {
  image code = read_kernel(name);
  memcpy(code.bytes + offset, &value, width);
  return before_guard_page(code, code.size);
}

TEST(junk_with_the_machine_of_an_amd_gpu_is_refused, "hip 7+", "crashes bare") {
  image junk = changed("a.hsaco", offsetof(Elf64_Ehdr, e_shoff), 8, 1 << 20);
  memcpy(junk.bytes, "junk", SELFMAG);
  check_refused(junk);
}

TEST(a_compressed_bundle_that_claims_more_than_memory_is_refused, "hip 7+", "crashes bare",
     "AMD_COMGR_CACHE=0") {
  check_refused(changed("a.v3.zstd", V3_DECOMPRESSED_SIZE_AT, 8, 1ull << 45));
}

TEST(an_unknown_compressed_version_with_a_huge_size_is_refused, "hip 7+", "crashes bare") {
  image code = changed("a.v2.zstd", STORED_SIZE_AT, 4, 0x7fffffff);
  code.bytes[VERSION_AT] = 9;
  check_refused(code);
}

TEST(compressed_version_1_before_an_unreadable_page_is_refused, "hip 6+", "crashes bare") {
  image code = read_kernel("a.v1.zlib");
  hipModule_t module;
  CHECK_FAILS(hipModuleLoadData(&module, before_guard_page(code, code.size).bytes));
  CHECK_MESSAGE("warn[invalid-image]", "past its end");
}

/* What follows a truncated image in the heap is taken for its section table. */
TEST(a_truncated_image_in_memory_is_explained_without_made_up_sizes, "crashes bare on hip <7.14") {
  image code = read_kernel("a.hsaco");
  CHECK(code.size > 2000);
  memset(code.bytes + 2000, 0xfe, code.size - 2000);
  hipModule_t module;
  CHECK_FAILS(hipModuleLoadData(&module, code.bytes));
  CHECK_EQ(count_messages("warn[truncated-image]", "(from guards", "point past its end", "delete"), 1);
  CHECK_EQ(count_messages("", "bytes"), 0);
}

static void check_dump_holds_no_more_than(const void *start, size_t size) {
  hipModule_t module;
  CHECK_FAILS(hipModuleLoadData(&module, start));
  DIR *dump = opendir("dump");
  CHECK(dump);
  int files = 0;
  for (struct dirent *file; (file = readdir(dump));) {
    if (file->d_name[0] == '.') continue;
    char path[512];
    snprintf(path, sizeof path, "dump/%s", file->d_name);
    image saved = read_file(path);
    CHECK(saved.size <= size && memcmp(saved.bytes, start, saved.size) == 0);
    CHECK_EQ(remove(path), 0);
    files++;
  }
  closedir(dump);
  CHECK_EQ(files, 1);
}

TEST(a_dump_holds_nothing_of_neighbouring_memory, "HIPSHIM_DUMP=dump") {
  image heap = new_image(8192);
  memset(heap.bytes, 's', heap.size);
  check_dump_holds_no_more_than(strcpy((char *)heap.bytes, "not an image"), 13);

  image code = read_kernel("a.hsaco");
  memcpy(code.bytes + offsetof(Elf64_Ehdr, e_shoff), &(uint64_t){1ull << 46}, sizeof(uint64_t));
  check_dump_holds_no_more_than(code.bytes, sizeof(Elf64_Ehdr));
  CHECK_MESSAGE("warn[truncated-image]");
}
