/* Code with state of its own is never shared. Each case first shows that other code is. */
#include "harness.h"

static void start_with_sharing_on(void) {
  CHECK(function_of(load(read_kernel("b.hsaco")), "answer") ==
        function_of(load(read_kernel("b.hsaco")), "answer"));
  start_counting();
}

static int *counter_of(hipModule_t module) {
  hipDeviceptr_t address;
  size_t size;
  CHECK_OK(hipModuleGetGlobal(&address, &size, module, "counter"));
  CHECK_EQ(size, sizeof(int));
  return address;
}

static void check_independent_counting(const char *name) {
  context("%s", name);
  hipFunction_t first = function_of(load(read_kernel(name)), "next");
  CHECK_EQ(run(first), COUNTER_START);
  hipFunction_t second = function_of(load(read_kernel(name)), "next");
  hipFunction_t third = function_of(load(read_kernel(name)), "next");
  CHECK_EQ(run(first), COUNTER_START + 1);
  CHECK_EQ(run(second), COUNTER_START);
  CHECK_EQ(run(third), COUNTER_START);
  CHECK_EQ(run(first), COUNTER_START + 2);
}

TEST(device_variables_stay_apart) {
  start_with_sharing_on();
  check_independent_counting("variable.hsaco");
  check_independent_counting("large_variable.hsaco");
  check_independent_counting("variable.bundle");
}

TEST(device_variables_stay_apart_inside_compressed_bundles, "hip 6+") {
  start_with_sharing_on();
  check_independent_counting("variable.v2.zstd");
  check_independent_counting("variable.v2.zlib");
}

TEST(local_statics_stay_apart) {
  start_with_sharing_on();
  check_independent_counting("local_static.hsaco");
}

TEST(constants_that_the_host_writes_stay_apart) {
  start_with_sharing_on();
  hipModule_t first = load(read_kernel("constant_variable.hsaco"));
  hipModule_t second = load_path(KERNEL_PATH("constant_variable.hsaco"));
  write_device_int(counter_of(first), 7);
  CHECK_EQ(run(function_of(first, "next")), 7);
  CHECK_EQ(run(function_of(second, "next")), COUNTER_START);
}

TEST(exported_read_only_data_stays_apart) {
  start_with_sharing_on();
  CHECK(counter_of(load(read_kernel("exported_const.hsaco"))) !=
        counter_of(load(read_kernel("exported_const.hsaco"))));
}

static void check_loaded_twice(const char *name) {
  start_with_sharing_on();
  CHECK_EQ(answer_of(load(read_kernel(name))), ANSWER_A);
  CHECK_EQ(answer_of(load(read_kernel(name))), ANSWER_A);
  CHECK_EQ(real_loads(), 2);
}

TEST(code_with_a_constructor_is_not_shared, "hip 6+") { check_loaded_twice("with_constructor.hsaco"); }
TEST(state_in_the_devices_entry_of_a_bundle_prevents_sharing) { check_loaded_twice("variable.bundle"); }

TEST(state_in_an_entry_for_another_gpu_does_not_prevent_sharing) {
  image code = read_kernel("foreign_state.bundle");
  CHECK(function_of(load(code), "answer") == function_of(load(code), "answer"));
}
