// C++ exceptions, pthread_exit and cancellation pass through the exports, and leave the shim in order.
// AddressSanitizer follows only the first: after the others it takes dead frames for live ones.
#include <stdexcept>

#include "common.h"

namespace {

image code;
flag leader_is_inside, waiter_starts;
int waiter;

[[noreturn]] void throw_error() { throw std::runtime_error("from below"); }

template <typename Call> void check_throws_at(const char *place, Call call, void (*action)() = throw_error) {
  context("%s", place);
  trip_at(place, action);
  try {
    call();
  } catch (const std::runtime_error &) {
    return;
  }
  CHECK(!"the exception reached the caller");
}

// It would not share if this thread still counted as inside the shim, or not free if a capture counted as
// open.
void check_in_order() {
  uint64_t live = live_code();
  image fresh = answering(7);
  hipModule_t first = load(fresh), second = load(fresh);
  CHECK(function_of(first, "answer") == function_of(second, "answer"));
  CHECK_EQ(answer_of(second), 7);
  CHECK_OK(hipModuleUnload(first));
  CHECK_OK(hipModuleUnload(second));
  CHECK_EQ(live_code(), live);
}

void let_the_waiter_queue() {
  raise_flag(&leader_is_inside);
  await_flag(&waiter_starts);
  await_sleep(waiter);
}

void *use_code(void *) {
  hipModule_t module = load(code);
  function_of(module, "answer");
  return module;
}

void *use_code_and_catch(void *) {
  try {
    return use_code(nullptr);
  } catch (const std::runtime_error &) {
    return nullptr;
  }
}

// The leader leaves its real load by `leave`, while this thread waits for that load.
void check_the_waiter_takes_over(void (*leave)()) {
  code = read_kernel("a.hsaco");
  start_counting();
  trip_at("hipModuleLoadData", let_the_waiter_queue);
  trip_at("hipModuleLoadData", leave);
  pthread_t leader = start_thread(use_code_and_catch);
  await_flag(&leader_is_inside);
  waiter = gettid();
  raise_flag(&waiter_starts);
  auto module = static_cast<hipModule_t>(use_code(nullptr));
  CHECK(join_thread(leader) == nullptr);

  CHECK_EQ(sharing_of(module), HIPSHIM_SHARING_YES);
  CHECK_EQ(answer_of(module), ANSWER_A);
  CHECK_EQ(answer_of(load(code)), ANSWER_A);
  CHECK_EQ(real_loads(), 1);
  check_in_order();
}

void exit_thread() { pthread_exit(nullptr); }

} // namespace

TEST(an_exception_passes_through_each_kind_of_export) {
  code = read_kernel("a.hsaco");
  start_counting();
  check_throws_at("hipModuleLoadData", [] { load(code); });
  check_throws_at("hipModuleLoadData", [] { load_path(KERNEL_PATH("large.hsaco")); });
  check_throws_at("hipModuleLoadData", [] {
    hipModule_t module;
    (void)hipshim_module_load(&module, code.bytes, code.size, 0);
  });
  hipModule_t module = load(code);
  CHECK_EQ(sharing_of(module), HIPSHIM_SHARING_YES);
  check_throws_at("hipModuleGetFunction", [&] { function_of(module, "answer"); });
  check_throws_at("hipModuleLaunchKernel", [&] { launch(function_of(module, "answer"), nullptr, nullptr); });
  check_throws_at("hipStreamBeginCapture",
                  [] { (void)hipStreamBeginCapture(hipStreamPerThread, hipStreamCaptureModeGlobal); });
  CHECK_EQ(answer_of(module), ANSWER_A);
  check_throws_at("hipModuleUnload", [&] { (void)hipModuleUnload(module); });
  CHECK_OK(hipModuleUnload(module));
  CHECK_EQ(live_code(), 0);
  check_in_order();
}

TEST(an_exception_in_a_lookup_from_another_device_leaves_that_device_current) {
  need_two_devices();
  hipModule_t module = load(read_kernel("a.hsaco"));
  CHECK_OK(hipSetDevice(1));
  check_throws_at("hipModuleGetFunction", [&] { function_of(module, "answer"); });
  int device;
  CHECK_OK(hipGetDevice(&device));
  CHECK_EQ(device, 1);
  function_of(module, "answer");
  CHECK_MESSAGE("warn[wrong-device]");
}

TEST(an_exception_in_a_rotation_leaves_it_usable) {
  code = read_kernel("a.hsaco");
  start_counting();
  hipshim_rotation *rotation;
  CHECK_OK(hipshim_rotation_create(&rotation, 3));
  auto add = [&] { (void)hipshim_rotation_add(rotation, code.bytes, 0, 0); };
  check_throws_at("hipModuleLoadData", add);
  check_throws_at("hipModuleLoadData", add, [] { trip_at("hipModuleLoadData", throw_error); });
  CHECK_EQ(real_loads(), 1); // the second copy threw
  CHECK_OK(hipshim_rotation_add(rotation, code.bytes, 0, 0));
  hipFunction_t function;
  CHECK_OK(hipshim_rotation_get_function(rotation, 2, "answer", &function));
  CHECK_EQ(run(function), ANSWER_A);
  CHECK_OK(hipshim_rotation_destroy(rotation));
  CHECK_EQ(live_code(), 0);
}

TEST(a_waiter_takes_over_from_a_leader_that_throws) { check_the_waiter_takes_over(throw_error); }
TEST(a_waiter_takes_over_from_a_leader_that_exits, "no asan") { check_the_waiter_takes_over(exit_thread); }

TEST(a_waiter_takes_over_a_lazy_load_that_throws, "HIPSHIM_LAZY=on") {
  check_the_waiter_takes_over(throw_error);
}

TEST(a_waiter_takes_over_a_lazy_load_that_exits, "HIPSHIM_LAZY=on", "no asan") {
  check_the_waiter_takes_over(exit_thread);
}

// The shim reads a file, reads the memory map and writes lines, all with calls at which a thread can be
// cancelled.
static void check_cancellation_waits() {
  static bool got_through;
  load_path(KERNEL_PATH("a.hsaco"));
  void *result = join_thread(start_thread([](void *) -> void * {
    image truncated = before_guard_page(read_kernel("a.hsaco"), 1024);
    CHECK_OK(hipSetDevice(0));
    CHECK_EQ(pthread_cancel(pthread_self()), 0);
    hipModule_t module = load_path(KERNEL_PATH("a.hsaco"));
    CHECK_OK(hipModuleUnload(module));
    CHECK_EQ(hipModuleUnload(module), hipErrorNotFound);
    got_through = true;
    // After its warning this one calls HIP, which may act on the request. HIP 7.14 would catch the unwinding,
    // and so abort, as it does in any load without the shim.
    if (hip_at_least(7, 14)) CHECK_EQ(pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr), 0);
    CHECK(hipModuleLoadData(&module, truncated.bytes) != hipSuccess);
    CHECK_EQ(pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, nullptr), 0);
    pthread_testcancel();
    return nullptr;
  }));
  CHECK(result == PTHREAD_CANCELED && got_through);
  CHECK_EQ(stats_now().live_handles, 1);
}

TEST(a_cancellation_waits_until_the_shim_has_returned, "no asan") {
  check_cancellation_waits();
  CHECK_MESSAGE("warn[double-unload]");
  CHECK_MESSAGE("warn[truncated-image]");
}

TEST(a_cancellation_waits_while_the_shim_writes_files, "HIPSHIM_LOG=debug", "HIPSHIM_LOG_FILE=log",
     "HIPSHIM_DUMP=dump", "HIPSHIM_TRACE=/dev/null", "HIPSHIM_REPORT=/dev/null", "no asan") {
  check_cancellation_waits();
}
