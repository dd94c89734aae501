/* What the measurements share. Each prints one line of numbers, which rows.py turns into rows. */
#ifndef BENCH_H
#define BENCH_H

#include "harness.h"

/* The same calls, to the runtime itself or through the preloaded shim. */
typedef struct {
  __typeof__(hipModuleLoadData) *load_data;
  __typeof__(hipModuleLoad) *load_path;
  __typeof__(hipModuleGetFunction) *get_function;
  __typeof__(hipModuleUnload) *unload;
} module_calls;
extern module_calls bare, shim;

/* A code object and how to load it: by path if `path` is set. */
typedef struct {
  image code;
  const char *path;
} source;

source open_source(const char *route, const char *path); /* `route` is "memory" or "path" */
hipModule_t load_with(const module_calls *calls, source from);

/* Makes a generated object differ from its copies, in place. */
source salted(source generated, uint32_t salt);

/* Fills `batch` with `names`, over and over. A NULL ends those. */
void fill_in_turn(char **batch, int size, char **names);

double now_ns(void);

/* For what takes so long that no sample escapes other programs. It counts all threads, and the kernel. */
double processor_ns(void);

/* A sample gives the nanoseconds of one operation. */
typedef struct {
  double (*sample)(const void *argument);
  const void *argument;
  double best;
} contender;

/* Lets the contenders take turns, and leaves the best sample of each in `best`. */
void take_turns(contender *contenders, size_t count);
void print_bests(const contender *contenders, size_t count);

/* One function for each measurement, which gets the rest of the command line. */
typedef void measurement(char **arguments);
measurement measure_first_load, measure_repeat_load, measure_lookup, measure_launch, measure_null_launch,
    measure_lazy_start, measure_growth, measure_threads, measure_module_memory, measure_handle_memory;

#endif
