/* Ordinary mistakes on which the runtime ends the process. */
#include "harness.h"

static hipModule_t load_on_another_device(const char *path) {
  need_two_devices();
  hipModule_t module = load_path(path);
  CHECK_OK(hipSetDevice(1));
  return module;
}

static void check_device_1_is_still_current(void) {
  CHECK_OK(hipPeekAtLastError());
  int device;
  CHECK_OK(hipGetDevice(&device));
  CHECK_EQ(device, 1);
}

TEST(a_kernel_lookup_from_another_device_succeeds, "crashes bare on hip 5", "crashes bare on hip 6") {
  hipFunction_t function = function_of(load_on_another_device(KERNEL_PATH("a.hsaco")), "answer");
  check_device_1_is_still_current();
  CHECK_MESSAGE("warn[wrong-device]", "\"answer\"", "a.hsaco", "device 1", "device 0");
  CHECK_OK(hipSetDevice(0));
  CHECK_EQ(run(function), ANSWER_A);
}

TEST(a_second_handle_may_be_used_from_another_device, "crashes bare on hip 5", "crashes bare on hip 6") {
  hipFunction_t shared = function_of(load(read_kernel("a.hsaco")), "answer");
  CHECK(function_of(load_on_another_device(KERNEL_PATH("a.hsaco")), "answer") == shared);
  CHECK_MESSAGE("warn[wrong-device]");
}

TEST(a_variable_lookup_from_another_device_succeeds, "crashes bare on hip 5", "crashes bare on hip 6") {
  hipModule_t module = load_on_another_device(KERNEL_PATH("variable.hsaco"));
  hipDeviceptr_t address;
  size_t size;
  CHECK_OK(hipModuleGetGlobal(&address, &size, module, "counter"));
  check_device_1_is_still_current();
  CHECK_MESSAGE("warn[wrong-device]", "counter");
  CHECK_OK(hipSetDevice(0));
  CHECK_EQ(read_device_int(address), COUNTER_START);
}

TEST(a_miss_from_another_device_is_still_a_miss, "crashes bare on hip 5", "crashes bare on hip 6") {
  hipModule_t module = load_on_another_device(KERNEL_PATH("a.hsaco"));
  hipFunction_t function;
  hipDeviceptr_t address;
  size_t size;
  textureReference *texture;
  CHECK_EQ(hipModuleGetFunction(&function, module, "absent"), hipErrorNotFound);
  CHECK_MISS_IS_RECORDED();
  CHECK_EQ(hipModuleGetGlobal(&address, &size, module, "absent"), hipErrorNotFound);
  CHECK_EQ(hipGetLastError(), hipErrorNotFound);
  hipError_t no_texture = hipModuleGetTexRef(&texture, module, "absent");
  CHECK(no_texture != hipSuccess);
  CHECK_EQ(hipGetLastError(), no_texture);
  check_device_1_is_still_current();
  CHECK_MESSAGE("warn[wrong-device]");
}

static void load_bundle_for_another_gpu(const char *kind) {
  hipModule_t module = (hipModule_t)&module;
  hipError_t from_memory = hipModuleLoadData(&module, read_kernel("other_arch.bundle").bytes);
  CHECK(from_memory != hipSuccess);
  CHECK_EQ(hipGetLastError(), from_memory);
  CHECK_EQ(hipModuleLoad(&module, KERNEL_PATH("other_arch.bundle")), from_memory);
  CHECK_EQ(hipGetLastError(), from_memory);
  CHECK(module == NULL);
  CHECK_MESSAGE(kind, "other_arch.bundle", OTHER_ARCH, THIS_ARCH);
  CHECK_EQ(answer_of(load(read_kernel("a.bundle"))), ANSWER_A);
}

TEST(a_bundle_for_another_gpu_is_refused, "hip 5", "crashes bare") {
  load_bundle_for_another_gpu("warn[wrong-arch]");
}

TEST(a_bundle_for_another_gpu_is_explained, "hip 6+", "HIPSHIM_LOG=info", "crashes bare on hip 6") {
  load_bundle_for_another_gpu("info[wrong-arch]");
}

TEST(a_bundle_for_the_other_xnack_mode_fails, "HIPSHIM_LOG=info", "crashes bare on hip 5") {
  if (!simulated()) skip("needs a device with xnack off");
  hipModule_t module;
  CHECK_FAILS(hipModuleLoadData(&module, read_kernel("xnack_on.bundle").bytes));
  CHECK_MESSAGE(hip_major() == 5 ? "warn[wrong-arch]" : "info[wrong-arch]", "xnack+", "xnack-");
  CHECK_EQ(answer_of(load(read_kernel("xnack_both.bundle"))), ANSWER_A);
}

TEST(a_compressed_bundle_on_a_runtime_without_them_fails, "hip 5", "crashes bare") {
  const char *names[] = {"a.v2.zstd", "a.v2.zlib", "a.v1.zlib"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    context("%s", names[i]);
    image code = read_kernel(names[i]);
    hipModule_t module;
    CHECK_EQ(hipModuleLoadData(&module, before_guard_page(code, code.size).bytes), hipErrorInvalidKernelFile);
  }
  CHECK_EQ(count_messages("warn[invalid-image]"), COUNT_OF(names));
}

TEST(a_file_that_is_no_code_object_fails_as_its_bytes_do, "crashes bare on hip 6") {
  image text = new_image(5000);
  memset(text.bytes, 'x', text.size);
  write_file("text.co", text.bytes, text.size);
  hipModule_t module;
  hipError_t from_memory = BARE(hipModuleLoadData)(&module, text.bytes);
  CHECK(from_memory != hipSuccess);
  CHECK_EQ(hipModuleLoad(&module, "text.co"), from_memory);
  CHECK_EQ(hipGetLastError(), from_memory);
  CHECK(module == NULL);
}

TEST(a_directory_fails_as_an_empty_file_does, "hip 5", "hip 6", "crashes bare on hip 5") {
  write_file("empty.co", "", 0);
  hipModule_t module = (hipModule_t)&module;
  hipError_t bare = BARE(hipModuleLoad)(&module, "empty.co");
  CHECK_EQ(hipModuleLoad(&module, "."), bare);
  CHECK(module == NULL);
}

static void load_junk_with_an_elf_class(void) {
  for (int elf_class = 1; elf_class <= 2; elf_class++) {
    image junk = new_image(5000);
    memset(junk.bytes, 'x', junk.size);
    junk.bytes[4] = elf_class;
    hipModule_t module;
    CHECK_EQ(hipModuleLoadData(&module, before_guard_page(junk, junk.size).bytes), invalid_image_error());
  }
}

/* The runtime reads the fifth byte as an ELF class before it looks at the magic. */
TEST(junk_that_the_runtime_would_measure_as_elf_is_refused, "hip 5", "hip 6", "crashes bare") {
  load_junk_with_an_elf_class();
  CHECK_EQ(count_messages("warn[invalid-image]"), 2);
}

TEST(junk_with_an_elf_class_is_left_to_a_runtime_that_refuses_it, "hip 7+", "passes bare") {
  load_junk_with_an_elf_class();
}

static void look_up_a_plain_function(const char *name) {
  for (int round = 0; round < 2; round++) {
    hipModule_t module = load(read_kernel(name));
    hipFunction_t function;
    CHECK_EQ(hipModuleGetFunction(&function, module, "plain_function"), hipErrorNotFound);
    CHECK_MISS_IS_RECORDED();
    CHECK_MESSAGE("warn[not-a-kernel]", "plain_function");
    CHECK_EQ(answer_of(module), ANSWER_A);
  }
}

TEST(a_function_that_is_no_kernel_is_not_found, "crashes bare on hip <7.14") {
  look_up_a_plain_function("not_a_kernel.hsaco");
}

TEST(a_function_that_is_no_kernel_is_not_found_in_a_large_image, "crashes bare on hip <7.14") {
  look_up_a_plain_function("large_not_a_kernel.hsaco");
}

TEST(a_function_that_is_no_kernel_is_not_found_in_a_bundle, "crashes bare on hip <7.14") {
  look_up_a_plain_function("not_a_kernel.bundle");
}

TEST(a_function_that_is_no_kernel_is_not_found_in_a_compressed_bundle, "hip 6+",
     "crashes bare on hip <7.14") {
  look_up_a_plain_function("not_a_kernel.v2.zstd");
}

TEST(a_kernel_is_found_though_it_is_none_for_another_gpu, "passes bare") {
  CHECK(function_of(load(read_kernel("kernel_helper.bundle")), "helper"));
}

TEST(a_function_is_not_found_though_it_is_a_kernel_for_another_gpu, "crashes bare on hip <7.14") {
  hipFunction_t function;
  CHECK_EQ(hipModuleGetFunction(&function, load(read_kernel("plain_helper.bundle")), "helper"),
           hipErrorNotFound);
  CHECK_MESSAGE("warn[not-a-kernel]", "helper");
}

TEST(a_fallback_never_asks_for_what_may_be_no_kernel, "HIPSHIM_FALLBACK=on", "HIPSHIM_LOG=info") {
  hipModule_t a = load(read_kernel("a.hsaco"));
  load(read_kernel("ambiguous_helper.bundle"));
  hipFunction_t function;
  CHECK_EQ(hipModuleGetFunction(&function, a, "helper"), hipErrorNotFound);
  CHECK_MESSAGE("info[kernel-not-found]", "helper");
  CHECK_EQ(count_messages("info[kernel-not-found]", "ask that module"), 0);
}

TEST(a_kernel_descriptor_is_no_variable, "crashes bare") {
  const char *names[] = {"a.hsaco", "a.hsaco", "large.hsaco", "variable.hsaco"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    context("%s", names[i]);
    hipModule_t module = load(read_kernel(names[i]));
    hipDeviceptr_t address;
    size_t size;
    CHECK_EQ(hipModuleGetGlobal(&address, &size, module, "answer.kd"), hipErrorNotFound);
    textureReference *texture;
    CHECK_FAILS(hipModuleGetTexRef(&texture, module, "answer.kd"));
    CHECK_EQ(hipModuleGetGlobal(&address, &size, module, "answer.kd"), hipErrorNotFound);
    CHECK_EQ(hipGetLastError(), hipErrorNotFound);
    CHECK_EQ(answer_of(module), ANSWER_A);
  }
}

/* comgr's cache would answer with the valid bundle that has the same header. */
TEST(a_compressed_file_that_will_not_decompress_fails_as_its_bytes_do, "hip 6+", "AMD_COMGR_CACHE=0",
     "crashes bare on hip 6") {
  image code = read_kernel("a.v2.zstd");
  memset(code.bytes + code.size / 2, 0, code.size / 2);
  write_file("damaged.co", code.bytes, code.size);
  hipModule_t module;
  hipError_t from_memory = BARE(hipModuleLoadData)(&module, code.bytes);
  CHECK(from_memory != hipSuccess);
  CHECK_EQ(hipModuleLoad(&module, "damaged.co"), from_memory);
  CHECK(module == NULL);
}
