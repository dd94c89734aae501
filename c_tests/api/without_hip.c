/* What hipshim.h offers in a process that has no HIP runtime. */
#include <hipshim.h>

#include "harness.h"

static hipshim_key key_of(const void *bytes, size_t size) {
  hipshim_key key = {.struct_size = sizeof key};
  CHECK_OK(hipshim_content_key(bytes, size, &key));
  return key;
}

static bool equal(hipshim_key a, hipshim_key b) {
  return a.length == b.length && a.hash_low == b.hash_low && a.hash_high == b.hash_high;
}

TEST(hipshim_version_gives_the_projects_version) {
  unsigned major = 99, minor = 99, patch = 99;
  CHECK_OK(hipshim_version(&major, &minor, &patch));
  CHECK_EQ(major, MAJOR);
  CHECK_EQ(minor, MINOR);
  CHECK_EQ(patch, PATCH);
}

TEST(a_key_covers_exactly_the_image) {
  const char *names[] = {"a.hsaco",   "large.hsaco", "a.bundle", "a.v2.zstd",
                         "a.v2.zlib", "a.v3.zstd",   "a.v3.zlib"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    context("%s", names[i]);
    image code = read_kernel(names[i]);
    hipshim_key key = key_of(code.bytes, 0);
    CHECK_EQ(key.length, code.size);
    CHECK(equal(key, key_of(before_guard_page(code, code.size).bytes, 0)));
    CHECK(equal(key, key_of(code.bytes, code.size)));
    CHECK(equal(key, key_of(code.bytes, code.size + 100)));
    code.bytes[code.size - 1] ^= 1;
    hipshim_key changed = key_of(code.bytes, 0);
    CHECK(changed.hash_low != key.hash_low && changed.hash_high != key.hash_high);
  }
  CHECK_EQ(count_messages(""), 0);
}

TEST(what_cannot_be_measured_has_no_key) {
  image code = read_kernel("a.hsaco");
  hipshim_key key = {.struct_size = sizeof key};
  CHECK_EQ(hipshim_content_key(NULL, 0, &key), hipErrorInvalidValue);
  CHECK_EQ(hipshim_content_key(code.bytes, 0, NULL), hipErrorInvalidValue);
  CHECK_EQ(hipshim_content_key(code.bytes, 0, &(hipshim_key){.struct_size = 0}), hipErrorInvalidValue);
  CHECK_EQ(hipshim_content_key("no code object", 0, &key), hipErrorInvalidImage);
  CHECK_EQ(hipshim_content_key(read_kernel("a.v1.zlib").bytes, 0, &key), hipErrorInvalidImage);
  CHECK_EQ(hipshim_content_key(code.bytes, code.size - 1, &key), hipErrorInvalidImage);
  CHECK_EQ(hipshim_content_key(before_guard_page(code, code.size - 1).bytes, 0, &key), hipErrorInvalidImage);
}

TEST(a_load_fails_and_says_why) {
  hipModule_t module = (hipModule_t)&module;
  CHECK_EQ(hipshim_module_load(&module, read_kernel("a.hsaco").bytes, 0, 0), hipErrorNoDevice);
  CHECK(module == NULL);
  CHECK_MESSAGE("warn[no-runtime]", "/nonexistent/libamdhip64.so");
  CHECK(strstr(hipshim_last_message(), "no-runtime: "));
}
