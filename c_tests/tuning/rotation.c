/* hipshim_rotation_*, checked by the addresses that the device launches. */
#include "harness.h"
#include "hipshim.h"

enum { SLOTS = 4 };

static hipshim_rotation *create(unsigned slots) {
  hipshim_rotation *rotation;
  CHECK_OK(hipshim_rotation_create(&rotation, slots));
  return rotation;
}

static hipError_t add(hipshim_rotation *rotation, image code, unsigned flags) {
  return hipshim_rotation_add(rotation, code.bytes, code.size, flags);
}

static hipshim_rotation_stats stats_of(hipshim_rotation *rotation) {
  hipshim_rotation_stats stats = {.struct_size = sizeof stats};
  CHECK_OK(hipshim_rotation_get_stats(rotation, &stats));
  return stats;
}

/* Runs `name` in every slot, and counts the different addresses that it ran at. */
static int addresses_of(hipshim_rotation *rotation, const char *name, int answer) {
  uint64_t addresses[SLOTS];
  int distinct = 0;
  for (int slot = 0; slot < SLOTS; slot++) {
    hipFunction_t function;
    CHECK_OK(hipshim_rotation_get_function(rotation, (unsigned)slot, name, &function));
    CHECK_OK(hipPeekAtLastError());
    CHECK_EQ(run(function), answer);
    addresses[slot] = counters().last_kernel;
    int first = 0;
    while (addresses[first] != addresses[slot]) first++;
    distinct += first == slot;
  }
  return distinct;
}

TEST(every_slot_has_its_own_copy_until_the_end, "HIPSHIM_KEEP=1M", "HIPSHIM_LAZY=on") {
  start_counting();
  hipshim_rotation *rotation = create(SLOTS);
  CHECK_OK(add(rotation, read_kernel("a.hsaco"), 0));
  CHECK_EQ(real_loads(), SLOTS);
  CHECK_EQ(addresses_of(rotation, "answer", ANSWER_A), SLOTS);
  CHECK_OK(hipshim_rotation_destroy(rotation));
  CHECK_EQ(live_code(), 0);
}

TEST(copies_are_not_shared_with_plain_loads) {
  start_counting();
  load(read_kernel("a.hsaco"));
  CHECK_OK(add(create(SLOTS), read_kernel("a.hsaco"), 0));
  load(read_kernel("a.hsaco"));
  CHECK_EQ(real_loads(), SLOTS + 1);
}

TEST(helpers_added_late_by_path_rotate) {
  start_counting();
  hipshim_rotation *rotation = create(SLOTS);
  CHECK_OK(hipshim_rotation_add_file(rotation, KERNEL_PATH("large.hsaco"), 0));
  CHECK_EQ(addresses_of(rotation, "answer", ANSWER_A), SLOTS);
  CHECK_OK(hipshim_rotation_add_file(rotation, KERNEL_PATH("b.bundle"), 0));
  CHECK_EQ(addresses_of(rotation, "helper", ANSWER_HELPER), SLOTS);
  CHECK_EQ(addresses_of(rotation, "answer", ANSWER_A), SLOTS);
  CHECK_EQ(stats_of(rotation).fallbacks, 0);
}

TEST(adding_the_same_content_again_does_nothing) {
  start_counting();
  hipshim_rotation *rotation = create(SLOTS);
  CHECK_OK(add(rotation, read_kernel("a.hsaco"), 0));
  CHECK_OK(hipshim_rotation_add(rotation, read_kernel("a.hsaco").bytes, 0, HIPSHIM_ROTATE_BASE_ONLY));
  CHECK_OK(hipshim_rotation_add_file(rotation, KERNEL_PATH("a.hsaco"), 0));
  CHECK_EQ(real_loads(), SLOTS);
  CHECK_EQ(stats_of(rotation).images, 1);
}

TEST(a_base_only_image_is_a_counted_fallback) {
  start_counting();
  hipshim_rotation *rotation = create(SLOTS);
  CHECK_OK(add(rotation, read_kernel("a.hsaco"), 0));
  CHECK_OK(add(rotation, read_kernel("b.hsaco"), HIPSHIM_ROTATE_BASE_ONLY));
  CHECK_EQ(real_loads(), SLOTS + 1);
  CHECK_EQ(addresses_of(rotation, "helper", ANSWER_HELPER), 1);
  CHECK_EQ(stats_of(rotation).fallbacks, SLOTS - 1);
  CHECK_EQ(stats_of(rotation).copies, SLOTS + 1);
}

static void check_the_ambiguous_image_falls_back_to(const char *other) {
  hipshim_rotation *rotation = create(SLOTS);
  CHECK_OK(add(rotation, read_kernel("ambiguous_helper.bundle"), 0));
  CHECK_OK(add(rotation, read_kernel(other), 0));
  CHECK_EQ(addresses_of(rotation, "helper", ANSWER_HELPER), SLOTS);
}

TEST(an_image_in_which_a_name_may_be_no_kernel_is_passed_over) {
  check_the_ambiguous_image_falls_back_to("b.hsaco");
}

TEST(an_unread_image_is_asked_before_one_in_which_a_name_may_be_no_kernel, "hip 6+") {
  check_the_ambiguous_image_falls_back_to("b.v1.zlib");
}

TEST(a_failed_add_leaves_no_copies, "SIMGPU_CODE_MB=8") {
  start_counting();
  hipshim_rotation *rotation = create(SLOTS);
  CHECK_OK(add(rotation, read_kernel("b.hsaco"), 0));
  CHECK(add(rotation, read_kernel("large.hsaco"), 0) != hipSuccess);
  (void)hipGetLastError(); /* on HIP 7 the failed load outlives the calls that follow */
  CHECK_MESSAGE("warn[out-of-modules]");
  CHECK(real_loads() > SLOTS);
  CHECK_EQ(live_code(), SLOTS);
  CHECK_EQ(addresses_of(rotation, "answer", ANSWER_B), SLOTS);
}

TEST(no_slot_count_means_enough_to_overflow_the_cache) {
  start_counting();
  hipshim_rotation *rotation = create(0);
  CHECK_EQ(stats_of(rotation).slots, 0);
  CHECK_OK(add(rotation, read_kernel("a.hsaco"), 0));
  const unsigned slots = 2 * 65536 / 256; /* `answer` is shorter than one 256-byte unit */
  CHECK_EQ(stats_of(rotation).slots, slots);
  CHECK_EQ(real_loads(), slots);
  hipFunction_t function;
  CHECK_OK(hipshim_rotation_get_function(rotation, slots - 1, "answer", &function));
  CHECK_EQ(run(function), ANSWER_A);
}

TEST(a_miss_is_the_runtimes_and_is_explained, "HIPSHIM_FALLBACK=on") {
  hipshim_rotation *rotation = create(SLOTS);
  hipFunction_t function;
  CHECK_EQ(hipshim_rotation_get_function(rotation, 0, "answer", &function), hipErrorNotFound);
  CHECK_OK(add(rotation, read_kernel("a.hsaco"), 0));
  load(read_kernel("b.hsaco"));
  CHECK_EQ(hipshim_rotation_get_function(rotation, 1, "helper", &function), hipErrorNotFound);
  CHECK(function == NULL);
  CHECK_MISS_IS_RECORDED();
  CHECK(strstr(hipshim_last_message(), "kernel-not-found: no kernel \"helper\""));
  CHECK(strstr(hipshim_last_message(), "add that to the rotation"));
}

TEST(a_miss_is_explained_from_the_nearest_image) {
  hipshim_rotation *rotation = create(SLOTS);
  hipFunction_t function;
  CHECK_OK(add(rotation, read_kernel("a.hsaco"), 0));
  CHECK_OK(add(rotation, read_kernel("b.hsaco"), 0));
  CHECK_OK(add(rotation, read_kernel("variable.hsaco"), 0));
  CHECK_EQ(hipshim_rotation_get_function(rotation, 1, "helpr", &function), hipErrorNotFound);
  CHECK(strstr(hipshim_last_message(), "nearest: \"helper\""));
  CHECK_EQ(hipshim_rotation_get_function(rotation, SLOTS, "helper", &function), hipErrorInvalidValue);
  CHECK(strstr(hipshim_last_message(), "no such slot"));
}

TEST(an_image_with_no_key_is_recognised_by_its_bytes, "hip 6+") {
  hipshim_rotation *rotation = create(SLOTS);
  CHECK_OK(add(rotation, read_kernel("a.v1.zlib"), 0));
  CHECK_OK(hipshim_rotation_add_file(rotation, KERNEL_PATH("a.v1.zlib"), 0));
  CHECK_EQ(stats_of(rotation).copies, SLOTS);
  CHECK_EQ(addresses_of(rotation, "answer", ANSWER_A), SLOTS);
}

TEST(bad_arguments_get_errors) {
  hipshim_rotation *rotation = create(SLOTS), *none;
  const image a = read_kernel("a.hsaco");
  hipFunction_t function;
  CHECK_EQ(hipshim_rotation_create(NULL, 1), hipErrorInvalidValue);
  CHECK_EQ(hipshim_rotation_create(&none, 1u << 30), hipErrorInvalidValue);
  CHECK_EQ(add(NULL, a, 0), hipErrorInvalidValue);
  CHECK_EQ(add(rotation, a, 2), hipErrorInvalidValue);
  CHECK_EQ(hipshim_rotation_add(rotation, NULL, 0, 0), hipErrorInvalidValue);
  CHECK_EQ(hipshim_rotation_add_file(rotation, NULL, 0), hipErrorInvalidValue);
  CHECK_EQ(hipshim_rotation_add_file(rotation, "absent.hsaco", 0), hipErrorFileNotFound);
  CHECK_EQ(hipshim_rotation_add(rotation, a.bytes, a.size / 2, 0), invalid_image_error());
  CHECK_MESSAGE("warn[truncated-image]");
  CHECK_EQ(stats_of(rotation).images, 0);

  CHECK_OK(add(rotation, a, 0));
  CHECK_EQ(hipshim_rotation_get_function(rotation, SLOTS, "answer", &function), hipErrorInvalidValue);
  CHECK_EQ(hipshim_rotation_get_function(rotation, 0, NULL, &function), hipErrorInvalidValue);
  CHECK_EQ(hipshim_rotation_get_function(rotation, 0, "answer", NULL), hipErrorInvalidValue);
  CHECK_EQ(hipshim_rotation_get_stats(rotation, NULL), hipErrorInvalidValue);
  CHECK_EQ(hipshim_rotation_destroy(NULL), hipErrorInvalidValue);
  CHECK_OK(hipshim_rotation_destroy(rotation));
  CHECK_EQ(hipshim_rotation_destroy(rotation), hipErrorInvalidHandle);
  CHECK_EQ(add(rotation, a, 0), hipErrorInvalidHandle);
}

TEST(a_rotation_belongs_to_the_device_of_its_first_add) {
  need_two_devices();
  hipshim_rotation *rotation = create(SLOTS);
  CHECK_OK(hipSetDevice(1));
  CHECK_OK(add(rotation, read_kernel("a.hsaco"), 0));
  CHECK_OK(hipSetDevice(0));
  CHECK_EQ(add(rotation, read_kernel("b.hsaco"), 0), hipErrorInvalidDevice);
}

static hipshim_rotation *contended;

static void add_and_look_up(int thread) {
  CHECK_OK(hipshim_rotation_add_file(contended, KERNEL_PATH("a.hsaco"), 0));
  CHECK_OK(hipshim_rotation_add_file(contended, KERNEL_PATH("b.hsaco"), 0));
  hipFunction_t function;
  CHECK_OK(hipshim_rotation_get_function(contended, (unsigned)thread % SLOTS, "helper", &function));
  CHECK_EQ(run(function), ANSWER_HELPER);
}

TEST(threads_that_add_at_once_leave_one_set_of_copies) {
  start_counting();
  contended = create(SLOTS);
  run_threads(8, add_and_look_up);
  CHECK_EQ(stats_of(contended).copies, 2 * SLOTS);
  CHECK_EQ(live_code(), 2 * SLOTS);
}
