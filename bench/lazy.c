/* A vendor library's start: load every module, then find a few kernels by asking each module in turn.
 * Arguments: memory|path, then FILE KERNEL for each module. Run with HIPSHIM_LAZY=on. */
#include <malloc.h>
#include <math.h>

#include "bench.h"

enum { MODULES = 150, USED = 10, ROUNDS = 3 };

static source objects[MODULES];
static const char *kernels[MODULES];

typedef struct {
  double ns, device_bytes, host_bytes;
} cost;

static double anonymous_bytes(void) {
  FILE *status = fopen("/proc/self/status", "r");
  CHECK(status);
  char line[256];
  double kib = NAN;
  while (fgets(line, sizeof line, status)) sscanf(line, "RssAnon: %lf", &kib);
  fclose(status);
  return kib * 1024;
}

static void probe(const module_calls *calls, const hipModule_t *modules, int owner) {
  hipFunction_t function;
  for (int i = 0; i < owner; i++) {
    CHECK_EQ(calls->get_function(&function, modules[i], kernels[owner]), hipErrorNotFound);
    (void)hipGetLastError();
  }
  CHECK_OK(calls->get_function(&function, modules[owner], kernels[owner]));
}

static cost start_up(const module_calls *calls) {
  hipModule_t modules[MODULES];
  malloc_trim(0); /* or one side would start on pages that the other has paid for */
  double host_before = anonymous_bytes();
  double start = processor_ns();
  for (int i = 0; i < MODULES; i++) modules[i] = load_with(calls, objects[i]);
  for (int used = 1; used <= USED; used++) probe(calls, modules, used * MODULES / USED - 1);
  cost spent = {.ns = processor_ns() - start};
  spent.device_bytes = counters().code_live_bytes;
  /* The simulated device's memory is this process's too. */
  spent.host_bytes = anonymous_bytes() - host_before - spent.device_bytes;
  for (int i = 0; i < MODULES; i++) CHECK_OK(calls->unload(modules[i]));
  return spent;
}

static cost faster(cost a, cost b) { return a.ns < b.ns ? a : b; }

/* Prints: bare and shim for time, then for code on the device, then for host memory. */
void measure_lazy_start(char **arguments) {
  for (int i = 0; i < MODULES; i++) {
    objects[i] = open_source(arguments[0], arguments[1 + 2 * i]);
    kernels[i] = arguments[2 + 2 * i];
  }
  cost eager = {.ns = INFINITY}, lazy = eager;
  for (int round = 0; round < ROUNDS; round++) {
    eager = faster(eager, start_up(&bare));
    for (int again = 0; again < ROUNDS; again++) lazy = faster(lazy, start_up(&shim));
  }
  printf("%f %f %f %f %f %f\n", eager.ns, lazy.ns, eager.device_bytes, lazy.device_bytes, eager.host_bytes,
         lazy.host_bytes);
}
