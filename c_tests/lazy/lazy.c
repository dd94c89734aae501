/* HIPSHIM_LAZY: what reaches the device, when, and which errors stay at the load call. */
#include <sys/stat.h>
#include <unistd.h>

#include "harness.h"

static void check_is_lazy(const char *name) {
  context("%s", name);
  const uint64_t before = real_loads();
  image code = read_kernel(name);
  write_file("code", code.bytes, code.size);
  hipModule_t by_path = load_path("code");
  write_file("code", "overwritten in place", 20);
  CHECK_EQ(real_loads(), before);
  CHECK_EQ(answer_of(by_path), ANSWER_A);
  CHECK_OK(hipModuleUnload(by_path));

  hipModule_t from_memory = load(code);
  memset(code.bytes, 0xff, code.size);
  CHECK_EQ(real_loads(), before + 1);
  CHECK_EQ(answer_of(from_memory), ANSWER_A);
  CHECK_EQ(answer_of(from_memory), ANSWER_A);
  CHECK_EQ(real_loads(), before + 2);
  CHECK_OK(hipModuleUnload(from_memory));
  CHECK_EQ(live_code(), 0);
}

TEST(every_format_is_loaded_lazily_from_a_copy_of_its_bytes, "HIPSHIM_LAZY=on") {
  const char *names[] = {"a.hsaco",        "a.bundle",   "large.hsaco",          "large.bundle",
                         "variable.hsaco", "cuid.hsaco", "large_variable.hsaco", "partial_suffix.hsaco"};
  start_counting();
  for (size_t i = 0; i < COUNT_OF(names); i++) check_is_lazy(names[i]);
}

TEST(compressed_bundles_are_loaded_lazily, "HIPSHIM_LAZY=on", "hip 6+") {
  const char *names[] = {"a.v2.zstd", "a.v2.zlib", "large.v2.zstd", "variable.v2.zstd"};
  start_counting();
  for (size_t i = 0; i < COUNT_OF(names); i++) check_is_lazy(names[i]);
  if (hip_major() >= 7) check_is_lazy("a.v3.zstd");
}

TEST(an_unused_undefined_symbol_prevents_neither_sharing_nor_a_lazy_load, "HIPSHIM_LAZY=on") {
  image code = read_kernel("unused_symbol.hsaco");
  CHECK(memmem(code.bytes, code.size, "UNDEF", 5));
  start_counting();
  hipModule_t first = load(code), second = load(code);
  CHECK_EQ(real_loads(), 0);
  CHECK_EQ(answer_of(first), ANSWER_A);
  CHECK_EQ(answer_of(second), ANSWER_A);
  CHECK_EQ(real_loads(), 1);
}

TEST(an_undefined_symbol_that_is_used_is_named, "HIPSHIM_LAZY=on", "HIPSHIM_LOG=info") {
  hipModule_t module;
  CHECK_FAILS(hipModuleLoad(&module, KERNEL_PATH("unresolved.hsaco")));
  CHECK_MESSAGE("info[load-failed]", "undefined symbol \"elsewhere\"");
}

TEST(misses_and_unloads_never_touch_the_device, "HIPSHIM_LAZY=on") {
  start_counting();
  hipModule_t module = load(read_kernel("variable.hsaco"));
  hipFunction_t function;
  hipDeviceptr_t address;
  size_t size;
  CHECK_EQ(hipModuleGetFunction(&function, module, "absent"), hipErrorNotFound);
  CHECK_MISS_IS_RECORDED();
  CHECK_EQ(hipModuleGetFunction(&function, module, "counter"), hipErrorNotFound);
  CHECK_EQ(hipModuleGetGlobal(&address, &size, module, "answer"), hipErrorNotFound);
  CHECK_EQ(hipGetLastError(), hipErrorNotFound);
  CHECK_EQ(hipModuleGetFunction(NULL, module, "answer"), hipErrorInvalidValue);
  CHECK_EQ(hipGetLastError(), hipErrorInvalidValue);
  CHECK_OK(hipModuleUnload(module));
  CHECK_OK(hipPeekAtLastError());
  CHECK_EQ(real_loads(), 0);
  CHECK_EQ(hipModuleGetFunction(&function, module, "answer"), hipErrorNotFound);
}

TEST(a_variable_lookup_loads_only_its_own_module, "HIPSHIM_LAZY=on") {
  start_counting();
  hipModule_t first = load(read_kernel("variable.hsaco")), second = load(read_kernel("variable.hsaco"));
  hipDeviceptr_t address;
  size_t size;
  CHECK_OK(hipModuleGetGlobal(&address, &size, first, "counter"));
  CHECK_EQ(real_loads(), 1);
  CHECK_EQ(run(function_of(first, "next")), COUNTER_START);
  CHECK_EQ(read_device_int(address), COUNTER_START + 1);
  CHECK_EQ(run(function_of(second, "next")), COUNTER_START);
}

TEST(lazy_code_goes_to_the_device_of_its_load, "HIPSHIM_LAZY=on") {
  need_two_devices();
  CHECK_OK(hipSetDevice(1));
  hipModule_t module = load(read_kernel("a.hsaco"));
  CHECK_OK(hipSetDevice(0));
  hipFunction_t function = function_of(module, "answer");
  CHECK_MESSAGE("warn[wrong-device]");
  int current;
  CHECK_OK(hipGetDevice(&current));
  CHECK_EQ(current, 0);
  CHECK_OK(hipSetDevice(1));
  CHECK_EQ(run(function), ANSWER_A);
}

static hipModule_t modules[16];

static void run_answer(int thread) { CHECK_EQ(answer_of(modules[thread]), ANSWER_A); }

TEST(concurrent_lookups_cause_one_load, "HIPSHIM_LAZY=on") {
  start_counting();
  for (size_t i = 0; i < COUNT_OF(modules); i++) modules[i] = load_path(KERNEL_PATH("many.hsaco"));
  CHECK_EQ(real_loads(), 0);
  run_threads(COUNT_OF(modules), run_answer);
  CHECK_EQ(real_loads(), 1);
}

/* The load call gives what the runtime gives, and has loaded the code if that is success. */
static void check_eager(const char *name) {
  context("%s", name);
  const image code = read_kernel(name);
  hipModule_t module;
  const hipError_t expected = BARE(hipModuleLoadData)(&module, code.bytes);
  const uint64_t before = real_loads();
  CHECK_EQ(hipModuleLoadData(&module, code.bytes), expected);
  CHECK_EQ(hipGetLastError(), expected);
  if (expected == hipSuccess) CHECK_EQ(real_loads(), before + 1);
}

TEST(what_might_not_load_goes_to_the_runtime_at_once, "HIPSHIM_LAZY=on") {
  const char *names[] = {"other_arch.hsaco", "other_xnack.hsaco", "managed.hsaco", "undefined.hsaco"};
  start_counting();
  for (size_t i = 0; i < COUNT_OF(names); i++) check_eager(names[i]);
}

TEST(a_compressed_version_that_is_too_new_goes_to_the_runtime_at_once, "HIPSHIM_LAZY=on", "hip 5", "hip 6") {
  start_counting();
  check_eager("a.v3.zstd");
}

TEST(a_code_object_version_that_is_too_new_goes_to_the_runtime_at_once, "HIPSHIM_LAZY=on", "hip 5") {
  start_counting();
  check_eager("version5.hsaco");
}

/* Bare HIP 5.2 survives none of these. */
TEST(constructors_foreign_bundles_and_unknown_formats_go_to_the_runtime_at_once, "HIPSHIM_LAZY=on",
     "hip 6+") {
  start_counting();
  check_eager("with_constructor.hsaco");
  check_eager("other_arch.bundle");
  check_eager("other_arch.v2.zstd");
  check_eager("a.v1.zlib");
}

TEST(a_full_device_fails_the_lookup_until_there_is_room, "HIPSHIM_LAZY=on", "SIMGPU_CODE_MB=5") {
  start_counting();
  hipModule_t first = load_path(KERNEL_PATH("large.hsaco")), second = load_path(KERNEL_PATH("large.bundle"));
  function_of(first, "answer");
  hipFunction_t function;
  const hipError_t error = hipModuleGetFunction(&function, second, "answer");
  CHECK(error != hipSuccess && error != hipErrorNotFound);
  CHECK_EQ(hipGetLastError(), error);
  CHECK_MESSAGE("warn[out-of-modules]");
  CHECK_MESSAGE("warn[lazy-load-failed]", "large.bundle");
  CHECK_OK(hipModuleUnload(first));
  CHECK_EQ(answer_of(second), ANSWER_A);
}

/* A lookup that makes the real load needs nothing that the bare lookup does not. */

static void look_up_with_no_temporary_directory(void) {
  CHECK_EQ(mkdir("temporary", 0700), 0);
  setenv("TMPDIR", "temporary", 1);
  answer_of(load(read_kernel("b.hsaco"))); /* HIP compiles its own kernels there */
  hipModule_t module = load_path(KERNEL_PATH("large.v2.zstd"));
  CHECK_EQ(rename("temporary", "gone"), 0);
  CHECK_EQ(answer_of(module), ANSWER_A);
}

TEST(a_late_load_needs_no_temporary_directory, "hip 6+", "HIPSHIM_LAZY=on", "passes bare") {
  look_up_with_no_temporary_directory();
}

static hipModule_t used_at_exit;

static void look_up_and_exit(void) {
  function_of(used_at_exit, "answer");
  load_path(KERNEL_PATH("a.v1.zlib")); /* HIP unpacks this version itself */
  _exit(0);
}

TEST(a_late_load_works_in_an_exit_handler, "hip 6+", "HIPSHIM_LAZY=on", "passes bare") {
  used_at_exit = load_path(KERNEL_PATH("large.v2.zstd"));
  hipModule_t used_in_main = load_path(KERNEL_PATH("a.v2.zstd"));
  CHECK_EQ(atexit(look_up_and_exit), 0);
  function_of(used_in_main, "answer");
  load_path(KERNEL_PATH("b.v1.zlib"));
  exit(1);
}
