// Calls from a thread that is ending, when its thread-local values are being destroyed.
#include <climits>

#include "common.h"

namespace {

image code;
hipModule_t held;
pthread_key_t key;
int calls;

void share_and_fail() {
  hipModule_t module = load(code);
  CHECK(function_of(module, "answer") == function_of(held, "answer"));
  hipFunction_t function;
  CHECK_EQ(hipModuleGetFunction(&function, module, "absent"), hipErrorNotFound);
  CHECK(strstr(hipshim_last_message(), "absent"));
  CHECK_OK(hipModuleUnload(module));
  calls++;
}

struct CallsWhenDestroyed {
  ~CallsWhenDestroyed() { share_and_fail(); }
};

void hold_code() {
  code = read_kernel("a.hsaco");
  held = load(code);
  share_and_fail();
}

} // namespace

TEST(calls_from_a_thread_local_destructor) {
  hold_code();
  join_thread(start_thread([](void *) -> void * {
    // HIP's own thread-locals must outlive ours.
    CHECK_OK(hipSetDevice(0));
    thread_local CallsWhenDestroyed local;
    share_and_fail();
    return &local;
  }));
  CHECK_EQ(calls, 3);
  CHECK_EQ(stats_now().live_handles, 1);
}

TEST(calls_from_every_round_of_key_destructors) {
  hold_code();
  auto destroy = [](void *value) {
    share_and_fail();
    if (calls < PTHREAD_DESTRUCTOR_ITERATIONS + 1) CHECK_EQ(pthread_setspecific(key, value), 0);
  };
  CHECK_EQ(pthread_key_create(&key, destroy), 0);
  join_thread(start_thread([](void *) -> void * {
    CHECK_EQ(pthread_setspecific(key, &key), 0);
    share_and_fail();
    return nullptr;
  }));
  CHECK_EQ(calls, PTHREAD_DESTRUCTOR_ITERATIONS + 1);
  CHECK_EQ(stats_now().live_handles, 1);
}
