// HSA signals, and the thread that runs their handlers.
#include <hsa/amd_hsa_signal.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <thread>

#include "internal.hpp"
using namespace sim;

namespace {
struct Handler {
  hsa_signal_t signal;
  hsa_signal_condition_t condition;
  hsa_signal_value_t value;
  hsa_amd_signal_handler call;
  void *data;
};
struct Hub {
  std::mutex lock;
  std::condition_variable changed;
  std::vector<Handler> handlers;
  std::once_flag started;
  bool busy = false;
  std::atomic<bool> exiting = false;
};

amd_signal_t &body(hsa_signal_t signal) { return *reinterpret_cast<amd_signal_t *>(signal.handle); }
hsa_signal_value_t load(hsa_signal_t signal) {
  return __atomic_load_n(&body(signal).value, __ATOMIC_SEQ_CST);
}

bool holds(hsa_signal_value_t now, hsa_signal_condition_t condition, hsa_signal_value_t value) {
  switch (condition) {
    case HSA_SIGNAL_CONDITION_EQ: return now == value;
    case HSA_SIGNAL_CONDITION_NE: return now != value;
    case HSA_SIGNAL_CONDITION_LT: return now < value;
    default: return now >= value;
  }
}

void announce() {
  Hub &hub = immortal<Hub>();
  std::lock_guard guard(hub.lock);
  hub.changed.notify_all();
}

void run_handlers() {
  Hub &hub = immortal<Hub>();
  for (std::unique_lock guard(hub.lock);;) {
    auto due = hub.handlers.begin();
    while (due != hub.handlers.end() && !holds(load(due->signal), due->condition, due->value)) ++due;
    if (due == hub.handlers.end()) {
      hub.changed.wait(guard);
      continue;
    }
    const Handler handler = *due;
    hub.handlers.erase(due);
    hub.busy = true;
    guard.unlock();
    const bool again = handler.call(load(handler.signal), handler.data);
    guard.lock();
    if (again) hub.handlers.push_back(handler);
    hub.busy = false;
    hub.changed.notify_all();
  }
}

// HIP 7 queues a packet with a handler during its teardown, and frees what the handler uses before it has
// returned. So once the process is exiting, whoever rings a doorbell waits for the handlers.
void drain_handlers() {
  Hub &hub = immortal<Hub>();
  std::unique_lock guard(hub.lock);
  hub.changed.wait_for(guard, std::chrono::seconds(2), [&] { return !hub.busy && hub.handlers.empty(); });
}

pid_t owner;

void begin_exit() {
  if (getpid() != owner) return; // a forked child has no handler thread, and the lock may be taken
  immortal<Hub>().exiting = true;
  drain_handlers();
}
} // namespace

// An exit handler that is registered before main() would run after HIP's. The main thread's destructors run
// first.
void sim::watch_for_exit() {
  struct AtThreadExit {
    ~AtThreadExit() { begin_exit(); }
  };
  owner = getpid();
  if (gettid() == owner) thread_local AtThreadExit main_thread;
  atexit(begin_exit);
}

void sim::wait_until_zero(hsa_signal_t signal) {
  if (signal.handle)
    hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX, HSA_WAIT_STATE_BLOCKED);
}

hsa_signal_t sim::new_doorbell() {
  hsa_signal_t doorbell;
  hsa_signal_create(-1, 0, nullptr, &doorbell);
  body(doorbell).kind = AMD_SIGNAL_KIND_DOORBELL;
  return doorbell;
}

void sim::complete(hsa_signal_t signal) {
  if (!signal.handle) return;
  body(signal).end_ts = now_ns();
  body(signal).start_ts = body(signal).end_ts - 1000;
  hsa_signal_subtract_relaxed(signal, 1);
}

extern "C" {

// Signals are never freed: a queue thread may still be looking at one.
hsa_status_t hsa_signal_destroy(hsa_signal_t) { return OK; }
hsa_status_t hsa_signal_create(hsa_signal_value_t value, uint32_t, const hsa_agent_t *, hsa_signal_t *out) {
  auto *signal = new amd_signal_t{};
  signal->value = value;
  return put(out, signal);
}
hsa_status_t hsa_amd_signal_create(hsa_signal_value_t value, uint32_t, const hsa_agent_t *, uint64_t,
                                   hsa_signal_t *out) {
  return hsa_signal_create(value, 0, nullptr, out);
}
hsa_status_t hsa_amd_signal_value_pointer(hsa_signal_t signal, volatile hsa_signal_value_t **out) {
  return put(out, &body(signal).value);
}

hsa_signal_value_t hsa_signal_load_relaxed(hsa_signal_t signal) { return load(signal); }
void hsa_signal_silent_store_relaxed(hsa_signal_t signal, hsa_signal_value_t value) {
  __atomic_store_n(&body(signal).value, value, __ATOMIC_SEQ_CST);
}
void hsa_signal_store_relaxed(hsa_signal_t signal, hsa_signal_value_t value) {
  if (body(signal).kind == AMD_SIGNAL_KIND_DOORBELL) {
    // Streams share queues, so threads may ring out of order. A late ring must not hide a packet.
    std::lock_guard guard(immortal<Hub>().lock);
    hsa_signal_silent_store_relaxed(signal, std::max(value, load(signal)));
  } else {
    hsa_signal_silent_store_relaxed(signal, value);
  }
  announce();
  if (body(signal).kind == AMD_SIGNAL_KIND_DOORBELL && immortal<Hub>().exiting) drain_handlers();
}
void hsa_signal_store_screlease(hsa_signal_t signal, hsa_signal_value_t value) {
  hsa_signal_store_relaxed(signal, value);
}
void hsa_signal_add_relaxed(hsa_signal_t signal, hsa_signal_value_t by) {
  __atomic_add_fetch(&body(signal).value, by, __ATOMIC_SEQ_CST);
  announce();
}
void hsa_signal_subtract_relaxed(hsa_signal_t signal, hsa_signal_value_t by) {
  hsa_signal_add_relaxed(signal, -by);
}

hsa_signal_value_t hsa_signal_wait_scacquire(hsa_signal_t signal, hsa_signal_condition_t condition,
                                             hsa_signal_value_t value, uint64_t timeout_ns,
                                             hsa_wait_state_t) {
  Hub &hub = immortal<Hub>();
  std::unique_lock guard(hub.lock);
  auto ready = [&] { return holds(load(signal), condition, value); };
  const bool forever = timeout_ns >= 1ull << 60; // longer would overflow the clock
  if (forever)
    hub.changed.wait(guard, ready);
  else
    hub.changed.wait_for(guard, std::chrono::nanoseconds(timeout_ns), ready);
  return load(signal);
}

hsa_status_t hsa_amd_signal_async_handler(hsa_signal_t signal, hsa_signal_condition_t condition,
                                          hsa_signal_value_t value, hsa_amd_signal_handler call, void *data) {
  Hub &hub = immortal<Hub>();
  std::call_once(hub.started, [] { std::thread(run_handlers).detach(); });
  std::lock_guard guard(hub.lock);
  hub.handlers.push_back({signal, condition, value, call, data});
  hub.changed.notify_all();
  return OK;
}

hsa_status_t hsa_amd_profiling_async_copy_enable(bool) { return OK; }
hsa_status_t hsa_amd_profiling_get_async_copy_time(hsa_signal_t signal,
                                                   hsa_amd_profiling_async_copy_time_t *out) {
  return put(out, hsa_amd_profiling_async_copy_time_t{body(signal).start_ts, body(signal).end_ts});
}
hsa_status_t hsa_amd_profiling_get_dispatch_time(hsa_agent_t, hsa_signal_t signal,
                                                 hsa_amd_profiling_dispatch_time_t *out) {
  return put(out, hsa_amd_profiling_dispatch_time_t{body(signal).start_ts, body(signal).end_ts});
}
}
