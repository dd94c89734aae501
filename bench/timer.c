/* Preloaded in front of the shim, or of the bare runtime, to time the module calls of an unmodified program.
 */
#include <dlfcn.h>
#include <pthread.h>

#include "bench.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool was_called;
static double module_ns, code_before, most_code;

/* 0 over AMD's real loader, which does not count it. */
static double code_bytes(void) {
  static simgpu_read_counters_fn read;
  if (!was_called) read = (simgpu_read_counters_fn)dlsym(RTLD_DEFAULT, "simgpu_read_counters");
  simgpu_counters now = {0};
  if (read) read(&now);
  return now.code_live_bytes;
}

static void add(double ns) {
  pthread_mutex_lock(&lock);
  double code = code_bytes();
  if (!was_called) was_called = true, code_before = code;
  if (code > most_code) most_code = code;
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
  result("code_bytes", most_code - code_before);
}
