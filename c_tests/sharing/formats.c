/* Each container is measured exactly, and shared. */
#include "harness.h"

/* Loads the same code from places that differ in alignment and in what follows the image. */
static void check_shared(const char *name) {
  context("%s", name);
  start_counting();
  image code = read_kernel(name);
  write_file("kernel.co", code.bytes, code.size);
  image misaligned = new_image(code.size + 100);
  memset(misaligned.bytes, 0xa5, misaligned.size);
  misaligned.bytes = memcpy(misaligned.bytes + 3, code.bytes, code.size);

  hipModule_t modules[] = {load(code), load(before_guard_page(code, code.size)), load(misaligned),
                           load_path("kernel.co")};
  for (size_t i = 0; i < COUNT_OF(modules); i++) {
    CHECK_EQ(answer_of(modules[i]), ANSWER_A);
    CHECK_OK(hipModuleUnload(modules[i]));
  }
  CHECK_EQ(real_loads(), 1);
  CHECK_EQ(live_code(), 0);
}

TEST(elf_files_are_shared) {
  check_shared("a.hsaco");
  check_shared("cuid.hsaco");
  check_shared("many.hsaco");
  check_shared("large.hsaco");
}

TEST(bundles_are_shared) {
  check_shared("a.bundle");
  check_shared("large.bundle");
}

TEST(compressed_bundles_are_shared, "hip 6+") {
  check_shared("a.v2.zstd");
  check_shared("a.v2.zlib");
  check_shared("large.v2.zstd");
}

TEST(code_object_version_5_is_shared, "hip 6+") { check_shared("version5.hsaco"); }

TEST(a_partial_implicit_kernarg_block_is_no_obstacle) { check_shared("partial_suffix.hsaco"); }

/* Whether these load depends on the runtime. Where they do, version 3 can be measured and so is shared. */
TEST(other_compressed_versions_behave_as_they_do_bare, "hip 6+") {
  const char *names[] = {"a.v3.zstd", "a.v3.zlib", "a.v1.zstd", "a.v1.zlib"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    context("%s", names[i]);
    image code = read_kernel(names[i]);
    hipModule_t module = NULL;
    hipError_t bare = BARE(hipModuleLoadData)(&module, code.bytes);
    module = (hipModule_t)&module;
    CHECK_EQ(hipModuleLoadData(&module, code.bytes), bare);
    if (bare != hipSuccess) {
      CHECK(module == NULL);
    } else if (strstr(names[i], ".v3.")) {
      CHECK_OK(hipModuleUnload(module));
      check_shared(names[i]);
    } else {
      CHECK_EQ(answer_of(module), ANSWER_A);
    }
  }
}

TEST(the_last_byte_of_an_image_counts) {
  const char *names[] = {"a.hsaco", "a.bundle", "large.hsaco", "large.bundle"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    context("%s", names[i]);
    start_counting();
    image code = read_kernel(names[i]);
    load(code);
    code.bytes[code.size] ^= 1;
    load(code);
    CHECK_EQ(real_loads(), 1);
    code.bytes[code.size - 1] ^= 1; /* the entry size of a string table, which nothing reads */
    CHECK_EQ(answer_of(load(code)), ANSWER_A);
    CHECK_EQ(real_loads(), 2);
  }
}
