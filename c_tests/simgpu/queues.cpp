// AQL queues: one thread each, which takes packets in order.
#include <hsa/amd_hsa_queue.h>
#include <unistd.h>

#include <thread>

#include "internal.hpp"
using namespace sim;

namespace {
constexpr uint16_t EMPTY = HSA_PACKET_TYPE_INVALID;
struct Queue {
  amd_queue_t abi;
  uint64_t agent;
};
Queue &body(const hsa_queue_t *queue) { return *reinterpret_cast<Queue *>(const_cast<hsa_queue_t *>(queue)); }

// SIMGPU_LAUNCH_LOG names a file that gets each launched kernel's name, one to a line.
void log_launch(const std::string &name) {
  static FILE *const log = getenv("SIMGPU_LAUNCH_LOG") ? fopen(getenv("SIMGPU_LAUNCH_LOG"), "ae") : nullptr;
  if (!log) return;
  fprintf(log, "%s\n", name.c_str());
  fflush(log);
}

void dispatch(const Queue &queue, const hsa_kernel_dispatch_packet_t &packet) {
  if (long delay = setting("SIMGPU_KERNEL_US", 0)) usleep(delay);
  auto image = image_at(packet.kernel_object);
  if (!image || !image->kernel_names.count(packet.kernel_object) || image->agent != queue.agent) {
    fprintf(stderr, "simgpu: fault: the launched kernel is not loaded on this device\n");
    count(counters.faults);
    return;
  }
  const std::string &name = image->kernel_names.at(packet.kernel_object);
  if (name.starts_with("__amd_rocclr_")) {
    if (!run_builtin(name, packet.kernarg_address))
      fprintf(stderr, "simgpu: %s is not simulated\n", name.c_str());
    return;
  }
  log_launch(name);
  __atomic_store_n(&counters.last_kernel, packet.kernel_object, __ATOMIC_RELAXED);
  const bool run = processor_of(queue.agent) == "gfx90a" && interpret(packet);
  count(run ? counters.kernels_run : counters.kernels_skipped);
}

void await_value(const hsa_amd_barrier_value_packet_t &packet) {
  if (packet.signal.handle)
    hsa_signal_wait_scacquire(packet.signal, hsa_signal_condition_t(packet.cond), packet.value, UINT64_MAX,
                              HSA_WAIT_STATE_BLOCKED);
}

void await_all(const hsa_barrier_and_packet_t &packet) {
  for (hsa_signal_t signal : packet.dep_signal) wait_until_zero(signal);
}

void serve(Queue *queue) {
  const hsa_queue_t &ring = queue->abi.hsa_queue;
  for (int64_t next = 0;; next++) {
    hsa_signal_wait_scacquire(ring.doorbell_signal, HSA_SIGNAL_CONDITION_GTE, next, UINT64_MAX,
                              HSA_WAIT_STATE_BLOCKED);
    auto *slot = static_cast<hsa_kernel_dispatch_packet_t *>(ring.base_address) + next % ring.size;
    while ((__atomic_load_n(&slot->header, __ATOMIC_ACQUIRE) & 0xff) == EMPTY) usleep(20);
    switch (slot->header & 0xff) {
      case HSA_PACKET_TYPE_KERNEL_DISPATCH: dispatch(*queue, *slot); break;
      case HSA_PACKET_TYPE_VENDOR_SPECIFIC:
        await_value(*reinterpret_cast<hsa_amd_barrier_value_packet_t *>(slot));
        break;
      default: await_all(*reinterpret_cast<hsa_barrier_and_packet_t *>(slot));
    }
    const hsa_signal_t done = slot->completion_signal;
    __atomic_store_n(&slot->header, EMPTY, __ATOMIC_RELEASE);
    __atomic_store_n(&queue->abi.read_dispatch_id, next + 1, __ATOMIC_RELEASE);
    complete(done);
  }
}
} // namespace

extern "C" {

hsa_status_t hsa_queue_create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                              void (*)(hsa_status_t, hsa_queue_t *, void *), void *, uint32_t, uint32_t,
                              hsa_queue_t **out) {
  auto *queue = new Queue{{}, agent.handle};
  auto *slots = new hsa_kernel_dispatch_packet_t[size]{};
  for (uint32_t i = 0; i < size; i++) slots[i].header = EMPTY;
  hsa_queue_t &ring = queue->abi.hsa_queue;
  ring.type = type;
  ring.features = HSA_QUEUE_FEATURE_KERNEL_DISPATCH;
  ring.base_address = slots;
  ring.size = size;
  ring.id = uint64_t(queue);
  ring.doorbell_signal = new_doorbell();
  std::thread(serve, queue).detach();
  return put(out, &ring);
}

hsa_status_t hsa_queue_destroy(hsa_queue_t *) { return OK; }
hsa_status_t hsa_amd_queue_set_priority(hsa_queue_t *, hsa_amd_queue_priority_t) { return OK; }
hsa_status_t hsa_amd_queue_cu_set_mask(const hsa_queue_t *, uint32_t, const uint32_t *) { return OK; }
// HIP 7.14 asks about each new queue and copes with a refusal, so this one is silent.
hsa_status_t hsa_amd_queue_get_info(hsa_queue_t *, int, void *) { return HSA_STATUS_ERROR_INVALID_ARGUMENT; }
hsa_status_t hsa_amd_profiling_set_profiler_enabled(hsa_queue_t *, int) { return OK; }
uint64_t hsa_queue_add_write_index_screlease(const hsa_queue_t *queue, uint64_t by) {
  return __atomic_fetch_add(&body(queue).abi.write_dispatch_id, by, __ATOMIC_SEQ_CST);
}
uint64_t hsa_queue_load_write_index_relaxed(const hsa_queue_t *queue) {
  return __atomic_load_n(&body(queue).abi.write_dispatch_id, __ATOMIC_SEQ_CST);
}
uint64_t hsa_queue_load_write_index_scacquire(const hsa_queue_t *queue) {
  return __atomic_load_n(&body(queue).abi.write_dispatch_id, __ATOMIC_SEQ_CST);
}
uint64_t hsa_queue_load_read_index_relaxed(const hsa_queue_t *queue) {
  return __atomic_load_n(&body(queue).abi.read_dispatch_id, __ATOMIC_SEQ_CST);
}
uint64_t hsa_queue_load_read_index_scacquire(const hsa_queue_t *queue) {
  return hsa_queue_load_read_index_relaxed(queue);
}
}
