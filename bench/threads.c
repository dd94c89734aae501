/* Two threads, each on its own core, making the same call. Arguments: FILE KERNEL...
 * The best sample would be one in which they hardly met, so this takes the median. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "bench.h"

enum { THREADS = 2, SAMPLES = 101, WINDOW_NS = 1000000, LOOKUP_BATCH = 400 };

typedef struct {
  const module_calls *calls;
  int (*work)(const module_calls *, hipModule_t); /* gives the number of calls that it made */
  hipModule_t modules[THREADS];
  double samples[SAMPLES];
} workload;

static source object;
static char *kernels[LOOKUP_BATCH];
static const workload *current;
static cpu_set_t allowed;
static atomic_int ready;
static double ns_per_call[THREADS];

static int look_up(const module_calls *calls, hipModule_t module) {
  hipFunction_t function;
  for (int i = 0; i < LOOKUP_BATCH; i++) CHECK_OK(calls->get_function(&function, module, kernels[i]));
  return LOOKUP_BATCH;
}

static int load_and_unload(const module_calls *calls, hipModule_t unused) {
  (void)unused;
  CHECK_OK(calls->unload(load_with(calls, object)));
  return 1;
}

static void pin_to_core(int index) {
  int core = -1;
  for (int found = 0; found <= index; found += CPU_ISSET(core, &allowed)) core++;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(core, &one);
  CHECK_EQ(pthread_setaffinity_np(pthread_self(), sizeof one, &one), 0);
}

static void work_for_a_window(int index) {
  pin_to_core(index);
  current->work(current->calls, current->modules[index]); /* a thread's first call sets up its state */
  for (ready++; ready < THREADS;) continue;
  double start = now_ns(), elapsed;
  int calls = 0;
  do calls += current->work(current->calls, current->modules[index]);
  while ((elapsed = now_ns() - start) < WINDOW_NS);
  ns_per_call[index] = elapsed / calls;
}

static double sample(const workload *load) {
  current = load;
  ready = 0;
  run_threads(THREADS, work_for_a_window);
  return THREADS / (1 / ns_per_call[0] + 1 / ns_per_call[1]);
}

static int ascending(const void *a, const void *b) {
  double difference = *(const double *)a - *(const double *)b;
  return (difference > 0) - (difference < 0);
}

/* Prints: bare and shim for lookups, then for a load and its unload. Each thread loaded the object itself. */
void measure_threads(char **arguments) {
  CHECK_EQ(sched_getaffinity(0, sizeof allowed, &allowed), 0);
  if (CPU_COUNT(&allowed) < THREADS) skip("needs two cores");
  object = open_source("memory", arguments[0]);
  fill_in_turn(kernels, LOOKUP_BATCH, arguments + 1);
  workload loads[] = {{.calls = &bare, .work = look_up},
                      {.calls = &shim, .work = look_up},
                      {.calls = &bare, .work = load_and_unload},
                      {.calls = &shim, .work = load_and_unload}};
  workload *end = loads + COUNT_OF(loads);
  for (workload *load = loads; load < end; load++)
    for (int thread = 0; thread < THREADS; thread++) load->modules[thread] = load_with(load->calls, object);
  for (int i = 0; i < SAMPLES; i++)
    for (workload *load = loads; load < end; load++) load->samples[i] = sample(load);
  for (workload *load = loads; load < end; load++) {
    qsort(load->samples, SAMPLES, sizeof *load->samples, ascending);
    printf("%f ", load->samples[SAMPLES / 2]);
  }
}
