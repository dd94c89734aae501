/* Preloaded in front of the shim, or of the bare runtime, to time the module calls of an unmodified program.
 */
#include <dlfcn.h>
#include <pthread.h>

#include "bench.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool was_called;
static double module_ns;

/* Code objects that were ever loaded, the bytes of those that are live, and what hipMemGetInfo makes of them.
 */
static struct code {
  double loads, bytes, reported_bytes;
} before, most;

static struct code code_now(void) {
  static simgpu_read_counters_fn read;
  static struct code now;
  static uint64_t live;
  if (!was_called) read = (simgpu_read_counters_fn)dlsym(RTLD_DEFAULT, "simgpu_read_counters");
  if (!read) return now;
  simgpu_counters device;
  read(&device);
  if (device.code_loads == now.loads && device.code_live == live) return now;
  size_t available, total;
  CHECK_OK(hipMemGetInfo(&available, &total));
  live = device.code_live;
  now =
      (struct code){device.code_loads, device.code_live_bytes, total - available - device.device_live_bytes};
  return now;
}

static void add(double ns) {
  pthread_mutex_lock(&lock);
  struct code now = code_now();
  if (!was_called) was_called = true, before = now;
  most.loads = now.loads;
  if (now.bytes > most.bytes) most.bytes = now.bytes;
  if (now.reported_bytes > most.reported_bytes) most.reported_bytes = now.reported_bytes;
  module_ns += ns;
  pthread_mutex_unlock(&lock);
}

#define TIMED(name, parameters, arguments)                                                                   \
  static __typeof__(name) *next_##name;                                                                      \
  __attribute__((constructor)) static void find_##name(void) { next_##name = dlsym(RTLD_NEXT, #name); }      \
  hipError_t name parameters {                                                                               \
    add(0);                                                                                                  \
    double begin = thread_ns();                                                                              \
    hipError_t error = next_##name arguments;                                                                \
    add(thread_ns() - begin);                                                                                \
    return error;                                                                                            \
  }

TIMED(hipModuleLoad, (hipModule_t * module, const char *path), (module, path))
TIMED(hipModuleLoadData, (hipModule_t * module, const void *code), (module, code))
TIMED(hipModuleGetFunction, (hipFunction_t * out, hipModule_t module, const char *name), (out, module, name))
TIMED(hipModuleUnload, (hipModule_t module), (module))

__attribute__((destructor)) static void print_results(void) {
  if (!was_called) return; /* a launcher's shell */
  result("module_ns", module_ns);
  result("main_thread_ns", thread_ns());
  result("loads", most.loads - before.loads);
  result("code_bytes", most.bytes - before.bytes);
  result("reported_bytes", most.reported_bytes - before.reported_bytes);
}
