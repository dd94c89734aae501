/* HIPSHIM_LAZY=kernels: a large module's self-contained kernels reach the device one at a time. */
#include <dlfcn.h>

#include "harness.h"

enum { KERNELS = 600, MOST_SLICES = 4, SLICE_BYTES = 16 << 10 };

static hipModule_t load_sliceable(void) { return load_path(KERNEL_PATH("sliceable.hsaco")); }

static bool is_whole_loaded(void) { return counters().code_live_bytes > real_loads() * SLICE_BYTES; }

static void check_sliced(hipModule_t module, int loads) {
  const uint64_t before = real_loads();
  CHECK_EQ(answer_of(module), ANSWER_A);
  CHECK_EQ(run(numbered(module, 7)), 7);
  CHECK_EQ(run(numbered(module, KERNELS - 1)), KERNELS - 1);
  CHECK_EQ(run(numbered(module, 7)), 7);
  CHECK_EQ(real_loads(), before + loads);
  CHECK(counters().code_live_bytes < 3 * SLICE_BYTES);
  CHECK_OK(hipModuleUnload(module));
  CHECK_EQ(live_code(), 0);
}

static void check_every_format(void) {
  const char *names[] = {"sliceable.hsaco", "sliceable.bundle", "sliceable.v2.zstd"};
  start_counting();
  for (size_t i = 0; i < COUNT_OF(names) - (hip_major() < 6); i++) {
    context("%s", names[i]);
    image code = read_kernel(names[i]);
    write_file("code", code.bytes, code.size);
    hipModule_t by_path = load_path("code");
    write_file("code", "overwritten", 11);
    check_sliced(by_path, 3);
    hipModule_t from_memory = load(code);
    memset(code.bytes, 0xff, code.size);
    check_sliced(from_memory, getenv("HIPSHIM_CACHE") ? 3 : 1);
  }
}

TEST(every_format_is_sliced_by_path_and_from_memory) { check_every_format(); }
TEST(every_format_is_sliced_without_the_cache, "HIPSHIM_CACHE=off") { check_every_format(); }

TEST(a_small_module_is_loaded_lazily_and_whole) {
  start_counting();
  hipModule_t module = load(read_kernel("b.hsaco"));
  CHECK_EQ(real_loads(), 0);
  CHECK_EQ(answer_of(module), ANSWER_B);
  CHECK_EQ(run(function_of(module, "helper")), ANSWER_HELPER);
  CHECK_EQ(real_loads(), 1);
}

TEST(a_miss_loads_nothing) {
  start_counting();
  hipFunction_t function;
  CHECK_EQ(hipModuleGetFunction(&function, load_sliceable(), "absent"), hipErrorNotFound);
  CHECK_MISS_IS_RECORDED();
  CHECK_EQ(real_loads(), 0);
}

TEST(equal_code_shares_its_slices_until_the_last_unload) {
  start_counting();
  hipModule_t first = load_sliceable(), second = load(read_kernel("sliceable.hsaco"));
  hipFunction_t function = numbered(first, 1);
  CHECK(numbered(second, 1) == function);
  CHECK_OK(hipModuleUnload(first));
  CHECK_EQ(run(function), 1);
  CHECK_EQ(real_loads(), 1);
  CHECK_OK(hipModuleUnload(second));
  CHECK_EQ(live_code(), 0);
}

TEST(a_program_that_wants_many_kernels_gets_the_whole_and_keeps_its_functions) {
  start_counting();
  hipModule_t module = load_sliceable();
  hipFunction_t functions[KERNELS];
  for (int number = 1; number < KERNELS; number++) functions[number] = numbered(module, number);
  CHECK_EQ(real_loads(), MOST_SLICES + 1);
  for (int number = 1; number < KERNELS; number += 7) {
    CHECK(numbered(module, number) == functions[number]);
    CHECK_EQ(run(functions[number]), number);
  }
  CHECK_OK(hipModuleUnload(module));
  CHECK_EQ(live_code(), 0);
}

TEST(a_kernel_that_uses_a_variable_brings_the_whole_module) {
  start_counting();
  hipModule_t module = load_path(KERNEL_PATH("sliceable_with_state.hsaco"));
  hipFunction_t sliced = numbered(module, 5);
  CHECK(!is_whole_loaded());
  CHECK_EQ(run(function_of(module, "read_counter")), COUNTER_START);
  CHECK(is_whole_loaded());
  CHECK_EQ(run(numbered(module, 6)), 6);
  CHECK(numbered(module, 5) == sliced);
  CHECK_EQ(run(sliced), 5);
  CHECK_EQ(real_loads(), 2);
}

TEST(a_variable_is_the_one_that_the_kernels_of_its_own_handle_see) {
  hipModule_t first = load_path(KERNEL_PATH("sliceable_with_state.hsaco"));
  hipModule_t second = load_path(KERNEL_PATH("sliceable_with_state.hsaco"));
  CHECK_EQ(run(numbered(first, 5)), 5);
  hipDeviceptr_t counter;
  size_t size;
  CHECK_OK(hipModuleGetGlobal(&counter, &size, first, "counter"));
  write_device_int(counter, 42);
  CHECK_EQ(run(function_of(first, "read_counter")), 42);
  CHECK_EQ(run(function_of(second, "read_counter")), COUNTER_START);
}

TEST(the_function_count_is_that_of_the_whole, "hip 7+") {
  hipError_t (*count_functions)(unsigned *, hipModule_t) = dlsym(RTLD_DEFAULT, "hipModuleGetFunctionCount");
  hipModule_t module = load_sliceable();
  hipFunction_t sliced = numbered(module, 5);
  unsigned count;
  CHECK_OK(count_functions(&count, module));
  CHECK_EQ(count, KERNELS);
  CHECK(numbered(module, 5) == sliced);
}

TEST(a_slice_has_the_attributes_that_its_kernel_has_in_the_whole) {
  hipModule_t whole;
  hipFunction_t original, sliced = function_of(load_sliceable(), "answer");
  CHECK_OK(BARE(hipModuleLoadData)(&whole, read_kernel("sliceable.hsaco").bytes));
  CHECK_OK(BARE(hipModuleGetFunction)(&original, whole, "answer"));
  for (int attribute = 0; attribute < HIP_FUNC_ATTRIBUTE_MAX; attribute++) {
    context("attribute %d", attribute);
    /* HIP 7.14 reads this one from uninitialised memory until it is set. */
    if (attribute == HIP_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT && hip_at_least(7, 14)) {
      CHECK_OK(hipFuncSetAttribute(sliced, hipFuncAttributePreferredSharedMemoryCarveout, 50));
      CHECK_OK(hipFuncSetAttribute(original, hipFuncAttributePreferredSharedMemoryCarveout, 50));
    }
    int expected = -1, actual = -1;
    CHECK_EQ(hipFuncGetAttribute(&actual, attribute, sliced),
             hipFuncGetAttribute(&expected, attribute, original));
    CHECK_EQ(actual, expected);
  }
}

TEST(a_module_with_a_changed_slice_is_shared_no_more) {
  hipFunction_t changed = function_of(load_sliceable(), "answer");
  CHECK_OK(hipFuncSetCacheConfig(changed, hipFuncCachePreferL1));
  CHECK(function_of(load_sliceable(), "answer") != changed);
}

TEST(kept_slices_serve_the_next_load, "HIPSHIM_KEEP=4M") {
  start_counting();
  for (int round = 0; round < 3; round++) {
    hipModule_t module = load_sliceable();
    CHECK_EQ(run(numbered(module, 3)), 3);
    CHECK_OK(hipModuleUnload(module));
  }
  CHECK_EQ(real_loads(), 1);
}

TEST(a_fallback_gets_a_slice, "HIPSHIM_FALLBACK=on") {
  start_counting();
  hipModule_t supplier = load_sliceable(), asked = load(read_kernel("b.hsaco"));
  hipFunction_t function = numbered(asked, 9);
  CHECK_OK(hipModuleUnload(supplier));
  CHECK_EQ(run(function), 9);
  CHECK(real_loads() == 1 && !is_whole_loaded());
  CHECK_OK(hipModuleUnload(asked));
  CHECK_EQ(live_code(), 0);
}

TEST(a_graph_keeps_a_slice_that_was_loaded_and_unloaded_during_its_capture, "hip 6+") {
  int *out;
  hipStream_t stream;
  hipGraph_t graph;
  CHECK_OK(hipMalloc((void **)&out, sizeof *out));
  CHECK_OK(hipStreamCreate(&stream));
  CHECK_OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  hipModule_t module = load_sliceable();
  launch(numbered(module, 11), out, stream);
  CHECK_OK(hipModuleUnload(module));
  CHECK_OK(hipStreamEndCapture(stream, &graph));
  replay(graph, stream);
  CHECK_EQ(read_device_int(out), 11);
}

TEST(a_slice_goes_to_the_device_of_its_load) {
  need_two_devices();
  hipModule_t module = load_sliceable();
  CHECK_OK(hipSetDevice(1));
  hipFunction_t function = numbered(module, 2);
  CHECK_MESSAGE("warn[wrong-device]");
  CHECK_EQ(run(numbered(load_sliceable(), 2)), 2);
  CHECK_OK(hipSetDevice(0));
  CHECK_EQ(run(function), 2);
}

static void run_three_kernels(int thread) {
  hipModule_t module = load_sliceable();
  for (int step = 0; step < 3; step++)
    CHECK_EQ(run(numbered(module, 1 + (thread + step) % 3)), 1 + (thread + step) % 3);
}

TEST(threads_that_ask_at_once_load_each_slice_once) {
  start_counting();
  run_threads(8, run_three_kernels);
  CHECK_EQ(real_loads(), 3);
}
