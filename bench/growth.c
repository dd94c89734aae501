/* The shim with few live handles and with many, all on the same 100 modules. Arguments: FILE KERNEL. */
#include "bench.h"

enum { MODULES = 100, FEW = 100, MANY = 100000, BATCH = 100, STRIDE = 7919 };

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

/* A prime stride visits every handle before any comes again, so a large table is not read from the cache. */
static double lookup_ns(const void *unused) {
  (void)unused;
  static int next;
  hipFunction_t function;
  double start = now_ns();
  for (int i = 0; i < BATCH; i++) {
    next = (next + STRIDE) % live;
    CHECK_OK(shim.get_function(&function, handles[next], kernel));
  }
  return (now_ns() - start) / BATCH;
}

static void measure_with(int count) {
  for (; live < count; live++) handles[live] = load_with(&shim, objects[live % MODULES]);
  contender calls[] = {{repeat_ns, &(bool){false}, 0}, {lookup_ns, NULL, 0}, {repeat_ns, &(bool){true}, 0}};
  take_turns(calls, COUNT_OF(calls));
  CHECK_EQ(real_loads(), MODULES);
  print_bests(calls, COUNT_OF(calls));
}

/* Prints: repeat load, lookup and unload with few handles, then with many. */
void measure_growth(char **arguments) {
  for (int i = 0; i < MODULES; i++) objects[i] = salted(open_source("memory", arguments[0]), i);
  kernel = arguments[1];
  measure_with(FEW);
  measure_with(MANY);
}
