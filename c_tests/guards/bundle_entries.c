/* Only the bundle entry for the device decides whether a load works, and how it fails. */
#include <sys/stat.h>

#include "harness.h"

enum { FIRST_ENTRY = 32, ENTRY_ID = 24 };

typedef struct __attribute__((packed)) {
  uint64_t offset, size, id_length;
} entry;

static entry *entry_for(image bundle, const char *arch) {
  for (unsigned char *at = bundle.bytes + FIRST_ENTRY;; at += ENTRY_ID + ((entry *)at)->id_length)
    if (memmem(at + ENTRY_ID, ((entry *)at)->id_length, arch, strlen(arch))) return (entry *)at;
}

static void check_runs(image bundle, size_t size) {
  write_file("bundle", bundle.bytes, size);
  CHECK_EQ(answer_of(load_path("bundle")), ANSWER_A);
  CHECK_EQ(answer_of(load(bundle)), ANSWER_A);
  CHECK_EQ(count_messages(""), 0);
}

static void check_damage_to_the_other_entry_is_ignored(void) {
  image shortened = read_kernel("foreign_last.bundle"), zeroed = read_kernel("foreign_last.bundle");
  entry_for(shortened, OTHER_ARCH)->size /= 2;
  check_runs(shortened, shortened.size);
  const entry *other = entry_for(zeroed, OTHER_ARCH);
  memset(zeroed.bytes + other->offset + other->size / 2, 0, other->size - other->size / 2);
  check_runs(zeroed, zeroed.size);
}

TEST(damage_in_an_entry_for_another_gpu_is_ignored, "passes bare") {
  check_damage_to_the_other_entry_is_ignored();
}

TEST(a_lazy_load_ignores_damage_in_an_entry_for_another_gpu, "HIPSHIM_LAZY=on") {
  check_damage_to_the_other_entry_is_ignored();
}

TEST(a_file_that_ends_inside_another_gpus_entry_loads, "passes bare") {
  image bundle = read_kernel("foreign_last.bundle");
  for (int round = 0; round < 2; round++) check_runs(bundle, bundle.size - 100);
}

TEST(a_file_that_ends_inside_another_gpus_entry_is_shared) {
  image bundle = read_kernel("foreign_last.bundle");
  write_file("cut.co", bundle.bytes, bundle.size - 100);
  hipModule_t first, second;
  CHECK_OK(hipModuleLoad(&first, "cut.co"));
  CHECK_OK(hipModuleLoad(&second, "cut.co"));
  CHECK(function_of(first, "answer") == function_of(second, "answer"));
}

TEST(a_bad_entry_for_the_device_gets_the_runtimes_own_error, "hip 7+", "passes bare") {
  image bundle = read_kernel("b.bundle");
  hipModule_t module;
  write_file("truncated", bundle.bytes, bundle.size - 1000);
  CHECK_EQ(hipModuleLoad(&module, "truncated"), hipErrorInvalidKernelFile);
  CHECK_EQ(hipGetLastError(), hipErrorInvalidKernelFile);
  memset(bundle.bytes + bundle.size - 1000, 0, 1000);
  CHECK_EQ(hipModuleLoadData(&module, bundle.bytes), hipErrorInvalidKernelFile);
  CHECK_EQ(hipGetLastError(), hipErrorInvalidKernelFile);
  (void)count_messages("warn[truncated-image]");
  (void)count_messages("warn[invalid-image]");
}

TEST(a_directory_gets_the_runtimes_own_error, "hip 7+", "passes bare") {
  hipModule_t module;
  CHECK_EQ(mkdir("directory", 0700), 0);
  CHECK_EQ(hipModuleLoad(&module, "directory"), hipErrorInvalidValue);
  CHECK_EQ(hipGetLastError(), hipErrorInvalidValue);
}

TEST(an_entry_whose_label_and_code_differ_is_explained, "hip 6+", "HIPSHIM_LOG=info") {
  hipModule_t module;
  CHECK_FAILS(hipModuleLoad(&module, KERNEL_PATH("mislabelled.bundle")));
  CHECK_MESSAGE("info[wrong-arch]", "label and code differ", "labelled " THIS_ARCH, "is for " OTHER_ARCH);
}

/* The entry for the device comes first, and then so many others that the header passes 4096 bytes. */
static image with_a_long_header(void) {
  enum { ENTRIES = 100, CODE_AT = 16384 };
  image code = read_kernel("a.hsaco"), bundle = new_image(CODE_AT + code.size);
  memcpy(bundle.bytes + CODE_AT, code.bytes, code.size);
  char *at = mempcpy(stpcpy((char *)bundle.bytes, "__CLANG_OFFLOAD_BUNDLE__"), &(uint64_t){ENTRIES}, 8);
  for (int i = 0; i < ENTRIES; i++) {
    const char *id = i ? "host-x86_64-unknown-linux-gnu" : "hipv4-amdgcn-amd-amdhsa--" THIS_ARCH;
    at = stpcpy(mempcpy(at, &(entry){CODE_AT, i ? 0 : code.size, strlen(id)}, sizeof(entry)), id);
  }
  return bundle;
}

static void check_fails_at_the_load(image bundle) {
  hipModule_t module;
  CHECK_EQ(hipModuleLoadData(&module, bundle.bytes), hipErrorInvalidImage);
  CHECK_EQ(hipGetLastError(), hipErrorInvalidImage);
}

TEST(a_long_header_fails_a_lazy_load_at_once, "hip 7", "passes bare", "HIPSHIM_LAZY=on") {
  check_fails_at_the_load(with_a_long_header());
}

TEST(forcing_spirv_fails_a_lazy_load_of_a_native_bundle_at_once, "hip 7+", "passes bare", "HIPSHIM_LAZY=on",
     "HIP_FORCE_SPIRV_CODEOBJECT=1") {
  check_fails_at_the_load(read_kernel("a.bundle"));
  check_fails_at_the_load(read_kernel("a.v3.zstd"));
  CHECK_EQ(answer_of(load(read_kernel("a.hsaco"))), ANSWER_A);
}
