/* The module functions of hipshim.h, in a program that links the shim. */
#include <hipshim.h>

#include "harness.h"

static hipModule_t load_with(image code, size_t size, unsigned flags) {
  hipModule_t module;
  CHECK_OK(hipshim_module_load(&module, code.bytes, size, flags));
  return module;
}

static hipshim_info info_of(hipModule_t module) {
  hipshim_info info = {.struct_size = sizeof info};
  CHECK_OK(hipshim_module_info(module, &info));
  return info;
}

static hipshim_stats stats(void) {
  hipshim_stats now = {.struct_size = sizeof now};
  CHECK_OK(hipshim_get_stats(&now));
  return now;
}

TEST(api_loads_share_with_hip_loads) {
  start_counting();
  image code = read_kernel("a.hsaco");
  hipModule_t modules[] = {load_with(code, 0, 0), load(code), load_with(code, code.size, 0),
                           load_with(code, code.size + 100, 0)};
  for (size_t i = 0; i < COUNT_OF(modules); i++) {
    CHECK_EQ(answer_of(modules[i]), ANSWER_A);
    CHECK_OK(hipModuleUnload(modules[i]));
  }
  CHECK_EQ(real_loads(), 1);
  CHECK_EQ(live_code(), 0);
}

TEST(a_private_load_neither_joins_nor_is_joined_nor_kept, "HIPSHIM_KEEP=1M") {
  start_counting();
  image code = read_kernel("a.hsaco");
  hipModule_t early = load_with(code, 0, HIPSHIM_LOAD_PRIVATE);
  hipModule_t shared = load(code);
  hipModule_t late = load_with(code, code.size, HIPSHIM_LOAD_PRIVATE);
  CHECK(function_of(load(code), "answer") == function_of(shared, "answer"));
  CHECK_EQ(answer_of(late), ANSWER_A);
  CHECK_EQ(info_of(late).sharing, HIPSHIM_SHARING_PRIVATE);
  CHECK_EQ(real_loads(), 3);
  CHECK_OK(hipModuleUnload(early));
  CHECK_OK(hipModuleUnload(late));
  CHECK_EQ(live_code(), 1);
}

TEST(a_given_size_bounds_the_image) {
  image code = read_kernel("a.hsaco");
  hipModule_t module = load(code);
  hipError_t refused = invalid_image_error();
  CHECK_EQ(hipshim_module_load(&module, code.bytes, code.size - 1, 0), refused);
  CHECK_EQ(hipGetLastError(), refused);
  CHECK(module == NULL);
  CHECK_MESSAGE("warn[truncated-image]");
}

TEST(bad_arguments_are_refused) {
  image code = read_kernel("a.hsaco");
  hipModule_t live = load(code);
  hipModule_t module = live;
  CHECK_EQ(hipshim_module_load(&module, code.bytes, 0, 1u << 20), hipErrorInvalidValue);
  CHECK(module == NULL);
  CHECK_EQ(hipshim_module_load(&module, NULL, 100, 0), hipErrorInvalidValue);
  CHECK_EQ(hipshim_module_load(NULL, code.bytes, 0, 0), hipErrorInvalidValue);
  CHECK_EQ(hipshim_module_info(live, NULL), hipErrorInvalidValue);
  CHECK_EQ(hipshim_module_info(live, &(hipshim_info){.struct_size = 0}), hipErrorInvalidValue);
  CHECK_EQ(hipshim_get_stats(NULL), hipErrorInvalidValue);
  CHECK_EQ(hipshim_get_stats(&(hipshim_stats){.struct_size = 0}), hipErrorInvalidValue);
  CHECK_EQ(info_of(live).holders, 1);
}

TEST(info_gives_the_key_the_refcount_and_the_device) {
  need_two_devices();
  image code = read_kernel("a.bundle");
  hipshim_key key = {.struct_size = sizeof key};
  CHECK_OK(hipshim_content_key(code.bytes, 0, &key));
  CHECK_OK(hipSetDevice(1));
  hipModule_t first = load(code);
  hipModule_t second = load_path(KERNEL_PATH("a.bundle"));
  CHECK_OK(hipSetDevice(0));

  hipshim_info info = info_of(second);
  CHECK_EQ(info.length, code.size);
  CHECK_EQ(info.hash_low, key.hash_low);
  CHECK_EQ(info.hash_high, key.hash_high);
  CHECK_EQ(info.holders, 2);
  CHECK_EQ(info.device, 1);
  CHECK_EQ(info.sharing, HIPSHIM_SHARING_YES);
  CHECK(info.on_device && !info.pinned);

  CHECK_OK(hipModuleUnload(first));
  CHECK_EQ(info_of(second).holders, 1);
  CHECK_EQ(hipshim_module_info(first, &info), hipErrorNotFound);
  CHECK_EQ(hipshim_module_info((hipModule_t)&info, &info), hipErrorNotFound);
  CHECK(hipshim_module_info(NULL, &info) != hipSuccess);
}

TEST(info_says_why_code_is_not_shared) {
  hipModule_t first = load(read_kernel("variable.hsaco"));
  CHECK_EQ(info_of(first).sharing, HIPSHIM_SHARING_HAS_STATE);
  CHECK_EQ(info_of(load(read_kernel("variable.hsaco"))).sharing, HIPSHIM_SHARING_HAS_STATE);
  CHECK_EQ(info_of(first).holders, 1);

  hipModule_t changed = load(read_kernel("a.hsaco"));
  CHECK_OK(hipFuncSetCacheConfig(function_of(changed, "answer"), hipFuncCachePreferL1));
  CHECK_EQ(info_of(changed).sharing, HIPSHIM_SHARING_ATTRIBUTES_CHANGED);
}

TEST(info_says_that_sharing_is_off, "HIPSHIM_SHARE=off") {
  CHECK_EQ(info_of(load(read_kernel("a.hsaco"))).sharing, HIPSHIM_SHARING_OFF);
}

TEST(a_large_image_is_examined_at_its_second_load, "HIPSHIM_LAZY=off") {
  hipModule_t first = load(read_kernel("large.hsaco"));
  CHECK_EQ(info_of(first).sharing, HIPSHIM_SHARING_NOT_EXAMINED);
  load(read_kernel("large.hsaco"));
  CHECK_EQ(info_of(first).sharing, HIPSHIM_SHARING_YES);
}

TEST(info_and_stats_show_a_pinned_module, "hip 6+") {
  hipModule_t held = load(read_kernel("a.hsaco"));
  hipStream_t stream;
  hipGraph_t graph;
  CHECK_OK(hipStreamCreate(&stream));
  int *out;
  CHECK_OK(hipMalloc((void **)&out, sizeof *out));
  CHECK_OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  launch(function_of(held, "answer"), out, stream);
  CHECK_OK(hipModuleUnload(load(read_kernel("a.hsaco"))));
  CHECK_OK(hipStreamEndCapture(stream, &graph));
  CHECK(info_of(held).pinned);
  CHECK_EQ(stats().pinned_modules, 1);
}

TEST(stats_agree_with_the_device) {
  start_counting();
  image a = read_kernel("a.hsaco");
  image b = read_kernel("b.hsaco");
  hipModule_t modules[] = {load(a), load(a), load(a), load(b), load(answering(1))};
  CHECK_OK(hipModuleUnload(modules[0]));
  CHECK_OK(hipModuleUnload(modules[4]));
  CHECK(hipModuleLoad(&modules[0], "missing.hsaco") != hipSuccess);
  function_of(modules[1], "answer");
  CHECK_MESSAGE("warn[sticky-error]");

  hipshim_stats now = stats();
  CHECK_EQ(now.loads, 5);
  CHECK_EQ(now.shared_loads, 2);
  CHECK_EQ(now.failed_loads, 1);
  CHECK_EQ(now.unloads, 2);
  CHECK_EQ(now.real_unloads, 1);
  CHECK_EQ(now.live_handles, 3);
  CHECK_EQ(now.live_bytes, a.size + b.size);
  CHECK_EQ(now.bytes_saved, 2 * a.size);
  CHECK_EQ(now.sticky_errors, 1);
  CHECK_EQ(now.real_loads, real_loads());
  CHECK_EQ(now.live_modules, live_code());
}

TEST(stats_count_kept_code, "HIPSHIM_KEEP=4M") {
  image large = read_kernel("large.hsaco");
  CHECK_OK(hipModuleUnload(load(large)));
  CHECK_OK(hipModuleUnload(load(set_answer(large, 1))));
  hipshim_stats now = stats();
  CHECK_EQ(now.kept_modules, 1);
  CHECK_EQ(now.kept_bytes, large.size);
  CHECK_EQ(now.evictions, 1);
  CHECK_EQ(now.live_handles, 0);
}

TEST(an_older_or_newer_struct_is_filled_as_far_as_both_sides_know) {
  load(read_kernel("a.hsaco"));
  hipshim_stats older;
  memset(&older, 0xff, sizeof older);
  older.struct_size = offsetof(hipshim_stats, real_loads);
  CHECK_OK(hipshim_get_stats(&older));
  CHECK_EQ(older.loads, 1);
  CHECK_EQ(older.real_loads, UINT64_MAX);

  struct {
    hipshim_stats known;
    uint64_t added_later;
  } newer = {.known.struct_size = sizeof newer};
  CHECK_OK(hipshim_get_stats(&newer.known));
  CHECK_EQ(newer.known.real_loads, 1);
  CHECK_EQ(newer.added_later, 0);
}

TEST(queries_leave_the_last_error_alone) {
  image code = read_kernel("a.hsaco");
  hipModule_t module = load(code);
  CHECK_EQ(hipSetDevice(-1), hipErrorInvalidDevice);
  info_of(module);
  stats();
  CHECK_OK(hipshim_content_key(code.bytes, 0, &(hipshim_key){.struct_size = sizeof(hipshim_key)}));
  CHECK_EQ(hipGetLastError(), hipErrorInvalidDevice);
}
