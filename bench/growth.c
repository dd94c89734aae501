/* The shim with few live handles and with many, all on the same 100 modules. Arguments: FILE KERNEL. */
#include "bench.h"

enum { MODULES = 100, FEW = 100, MANY = 100000, BATCH = 100, PRIME_STRIDE = 7919 };

static source objects[MODULES];
static const char *kernel;
static hipModule_t handles[MANY];
static int live;

static void load_batch(hipModule_t *batch) {
  for (int i = 0; i < BATCH; i++) batch[i] = load_with(&shim, objects[i % MODULES]);
}

static void unload_batch(const hipModule_t *batch) {
  for (int i = 0; i < BATCH; i++) CHECK_OK(shim.unload(batch[i]));
}

static double repeat_ns(const void *time_the_unloads) {
  hipModule_t batch[BATCH];
  double start = now_ns();
  load_batch(batch);
  double loaded = now_ns();
  unload_batch(batch);
  return (*(const bool *)time_the_unloads ? now_ns() - loaded : loaded - start) / BATCH;
}

static double lookups_ns(int first) {
  hipFunction_t function;
  double start = now_ns();
  for (int i = 0; i < BATCH; i++)
    CHECK_OK(shim.get_function(&function, handles[(first + i * PRIME_STRIDE) % live], kernel));
  return (now_ns() - start) / BATCH;
}

/* The same 100 handles each time, one of each module, from all over the table. */
static double busy_lookup_ns(const void *unused) {
  (void)unused;
  return lookups_ns(0);
}

/* Every handle before any comes again, so that a large table is not read from the processor's cache. */
static double sweeping_lookup_ns(const void *unused) {
  (void)unused;
  static int next;
  next = (next + BATCH * PRIME_STRIDE) % live;
  return lookups_ns(next);
}

static void measure_with(int count) {
  for (; live < count; live++) handles[live] = load_with(&shim, objects[live % MODULES]);
  contender calls[] = {{repeat_ns, &(bool){false}, 0},
                       {busy_lookup_ns, NULL, 0},
                       {repeat_ns, &(bool){true}, 0},
                       {sweeping_lookup_ns, NULL, 0}};
  take_turns(calls, COUNT_OF(calls));
  CHECK_EQ(real_loads(), MODULES);
  print_bests(calls, COUNT_OF(calls));
}

/* Prints: repeat load, busy lookup, unload and sweeping lookup with few handles, then with many. */
void measure_growth(char **arguments) {
  for (int i = 0; i < MODULES; i++) objects[i] = salted(open_source("memory", arguments[0]), i);
  kernel = arguments[1];
  measure_with(FEW);
  measure_with(MANY);
}
