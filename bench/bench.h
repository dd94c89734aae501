/* What the measuring programs share. Each prints lines of "bench KEY NUMBER", which runner.py collects. */
#ifndef BENCH_H
#define BENCH_H

#include <time.h>

#include "harness.h"

static inline double clock_ns(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

static inline double thread_ns(void) { return clock_ns(CLOCK_THREAD_CPUTIME_ID); }
static inline double process_ns(void) { return clock_ns(CLOCK_PROCESS_CPUTIME_ID); }
static inline void result(const char *key, double value) { printf("bench %s %f\n", key, value); }

/* Samples both sides in turn, and prints the best of each as "bare" and "shim". */
void take_turns(double (*sample_ns)(bool through_shim));

/* Registers another binary's kernel `answer` as hipcc's constructors do, and returns the kernel's host
 * address. */
const void *register_binary(void);

/* Each gets the rest of the command line. */
typedef void measurement(char **arguments);
measurement first_load, repeat_load, lookup_hit, lookup_miss, every_kernel, module_launch, compiled_in_launch,
    late_library, many_binaries, scratch, growth;

#endif
