/* First and repeated loads. Arguments: memory|path FILE [KERNEL [fresh-pages]]. */
#include <limits.h>
#include <malloc.h>
#include <math.h>

#include "bench.h"

enum { SLOW_TO_LOAD_BYTES = 100000, LARGEST_HEAP_BLOCK = 32 << 20 };

static source object;
static const char *kernel;
static bool on_fresh_pages;

static double clock_ns(void) { return object.code.size < SLOW_TO_LOAD_BYTES ? now_ns() : processor_ns(); }

static double load_ns(const void *argument) {
  const module_calls *calls = argument;
  double start = clock_ns();
  hipModule_t module = load_with(calls, object);
  double elapsed = clock_ns() - start;
  CHECK_OK(calls->unload(module));
  return elapsed;
}

/* One sample serves two figures, as a large load takes long. */
typedef struct {
  const module_calls *calls;
  double *best_with_lookup;
} first_use;

static double first_load_ns(const void *argument) {
  const first_use *use = argument;
  uint64_t loads_before = real_loads();
  hipFunction_t function;
  if (on_fresh_pages) malloc_trim(0);
  double start = clock_ns();
  hipModule_t module = load_with(use->calls, object);
  double loaded = clock_ns();
  CHECK_OK(use->calls->get_function(&function, module, kernel));
  *use->best_with_lookup = fmin(*use->best_with_lookup, clock_ns() - start);
  CHECK_OK(use->calls->unload(module));
  CHECK_EQ(real_loads() - loads_before, 1);
  return loaded - start;
}

/* Whether malloc gives the runtime's temporaries back to the kernel depends on where earlier blocks happen to
 * lie, and moves either side by a tenth. */
static void keep_freed_memory(void) {
  CHECK(mallopt(M_TRIM_THRESHOLD, INT_MAX));
  CHECK(mallopt(M_MMAP_THRESHOLD, LARGEST_HEAP_BLOCK));
}

/* Prints: bare, shim, and the same with the first lookup. */
void measure_first_load(char **arguments) {
  object = open_source(arguments[0], arguments[1]);
  kernel = arguments[2];
  on_fresh_pages = arguments[3] != NULL;
  keep_freed_memory();
  double with_lookup[] = {INFINITY, INFINITY};
  first_use uses[] = {{&bare, &with_lookup[0]}, {&shim, &with_lookup[1]}};
  contender sides[] = {{first_load_ns, &uses[0], 0}, {first_load_ns, &uses[1], 0}};
  take_turns(sides, COUNT_OF(sides));
  print_bests(sides, COUNT_OF(sides));
  printf("%f %f\n", with_lookup[0], with_lookup[1]);
}

static double shared_load_ns(const void *calls) {
  uint64_t loads_before = real_loads();
  double elapsed = load_ns(calls);
  CHECK_EQ(real_loads(), loads_before);
  return elapsed;
}

/* The second load of an image also pays for judging whether it can be shared. */
static double second_load_ns(const void *calls) {
  hipModule_t first = load_with(calls, object);
  double elapsed = shared_load_ns(calls);
  CHECK_OK(shim.unload(first));
  return elapsed;
}

static double memcmp_ns(const void *copy) {
  double start = clock_ns();
  CHECK_EQ(memcmp(object.code.bytes, copy, object.code.size), 0);
  return clock_ns() - start;
}

/* Prints: bare, shim, memcmp, and the shim's second load. */
void measure_repeat_load(char **arguments) {
  object = open_source(arguments[0], arguments[1]);
  keep_freed_memory();
  contender second = {second_load_ns, &shim, 0};
  take_turns(&second, 1);

  load_with(&shim, object);
  contender sides[] = {
      {load_ns, &bare, 0}, {shared_load_ns, &shim, 0}, {memcmp_ns, read_file(arguments[1]).bytes, 0}};
  take_turns(sides, COUNT_OF(sides));
  print_bests(sides, COUNT_OF(sides));
  printf("%f\n", second.best);
}
