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

/* Samples both sides in turn, and prints the medians of the bare time and of the shim's ratio to it. */
void take_turns(double (*sample_ns)(bool through_shim));

/* The runtime's own function. Asking dlvsym for it would stop the shim from slicing and from holding binaries
 * back. */
void *runtime_function(const char *name);

typedef struct {
  char **names;
  int count;
} name_list;

/* From a file with one name on each line. */
name_list read_names(const char *path);

/* Starts HIP by ordinary calls alone. The shim holds no binary back once a program has reached past it. */
static inline void start_hip(void) {
  hipStream_t stream;
  CHECK_OK(hipStreamCreate(&stream));
}

enum { FAT_BINARY_MAGIC = 0x48495046 };
typedef struct {
  uint32_t magic, version;
  const void *bundle, *unused;
} fat_binary;

void **__hipRegisterFatBinary(const void *wrapper);
void __hipUnregisterFatBinary(void **binary);
void __hipRegisterFunction(void **binary, const void *address, const char *function, const char *name,
                           unsigned thread_limit, void *, void *, void *, void *, int *);

/* Registers a binary and its kernel `answer` as hipcc's constructors do, and returns the kernel's host
 * address. Any unique address serves as that. */
static inline const void *register_answer(const fat_binary *wrapper) {
  __hipRegisterFunction(__hipRegisterFatBinary(wrapper), wrapper, "answer", "answer", -1, 0, 0, 0, 0, 0);
  return wrapper;
}

/* The same, for one more copy of a compressed bundle. */
const void *register_binary(void);

/* Each gets the rest of the command line. */
typedef void measurement(char **arguments);
measurement first_load, repeat_load, lookup_hit, lookup_miss, every_kernel, alternating_files, every_device,
    many_threads, jit, module_launch, compiled_in_launch, real_launch, early_library, late_library,
    many_binaries, unused_kernels, scratch, growth;

#endif
