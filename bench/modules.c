/* Loads and lookups. The arguments are "memory" or "path", a code object, and a file of its kernels' names.
 */
#include <limits.h>
#include <malloc.h>

#include "bench.h"

enum { LOOKUP_BATCH = 2000 };

/* The runtime's own functions, then the shim's. */
static struct {
  __typeof__(hipModuleLoadData) *load_data;
  __typeof__(hipModuleLoad) *load_path;
  __typeof__(hipModuleGetFunction) *get_function;
  __typeof__(hipModuleUnload) *unload;
  hipModule_t module;
} sides[2];

static const char *path;
static void *bytes;
static name_list kernels;
static hipError_t expected;

static void start(char **arguments) {
  sides[0] = (__typeof__(*sides)){runtime_function("hipModuleLoadData"), runtime_function("hipModuleLoad"),
                                  runtime_function("hipModuleGetFunction"),
                                  runtime_function("hipModuleUnload"), NULL};
  sides[1] =
      (__typeof__(*sides)){hipModuleLoadData, hipModuleLoad, hipModuleGetFunction, hipModuleUnload, NULL};
  path = arguments[1];
  if (strcmp(arguments[0], "memory") == 0) {
    /* On the heap, as a client's are: HIP searches /proc/self/maps for them, so where they lie changes a
     * load's cost. */
    image file = read_file(path);
    bytes = memcpy(malloc(file.size), file.bytes, file.size);
  }
  kernels = read_names(arguments[2]);
  start_counting();
}

static hipModule_t load_on(bool side) {
  hipModule_t module;
  CHECK_OK(bytes ? sides[side].load_data(&module, bytes) : sides[side].load_path(&module, path));
  return module;
}

/* Whether malloc returns the runtime's temporaries to the kernel moves either side by a tenth. */
static void keep_freed_memory(void) {
  CHECK(mallopt(M_TRIM_THRESHOLD, INT_MAX) && mallopt(M_MMAP_THRESHOLD, 32 << 20));
}

static double load_ns(bool side) {
  uint64_t loads_before = real_loads();
  double begin = thread_ns();
  hipModule_t module = load_on(side);
  double elapsed = thread_ns() - begin;
  CHECK_EQ(real_loads() - loads_before, sides[side].module ? 0 : 1); /* of a large module, the reserve's */
  CHECK_OK(sides[side].unload(module));
  return elapsed;
}

void first_load(char **arguments) {
  start(arguments);
  keep_freed_memory();
  take_turns(load_ns);
}

void repeat_load(char **arguments) {
  start(arguments);
  keep_freed_memory();
  sides[true].module = load_on(true);
  take_turns(load_ns);
}

static double lookup_ns(bool side) {
  hipFunction_t function;
  int wrong = 0;
  double begin = thread_ns();
  for (int i = 0; i < LOOKUP_BATCH; i++)
    wrong +=
        sides[side].get_function(&function, sides[side].module, kernels.names[i % kernels.count]) != expected;
  double elapsed = thread_ns() - begin;
  CHECK_EQ(wrong, 0);
  CHECK_EQ(hipGetLastError(), expected == hipErrorNotFound ? error_left_by_a_miss() : expected);
  return elapsed / LOOKUP_BATCH;
}

static void compare_lookups(void) {
  sides[false].module = load_on(false);
  sides[true].module = load_on(true);
  take_turns(lookup_ns);
}

void lookup_hit(char **arguments) {
  start(arguments);
  compare_lookups();
}

void lookup_miss(char **arguments) {
  start(arguments);
  for (int i = 0; i < kernels.count; i++)
    CHECK(asprintf(&kernels.names[i], "%s_absent", kernels.names[i]) > 0);
  expected = hipErrorNotFound;
  compare_lookups();
}
