/* What a test may ask of the simulated GPU. Look simgpu_read_counters up at run time:
 * on real hardware it is absent. */
#ifndef SIMGPU_H
#define SIMGPU_H
#include <stdint.h>

typedef struct {
  uint64_t code_loads;      /* code objects ever placed on a device */
  uint64_t code_live;       /* ... and still there */
  uint64_t code_live_bytes; /* their size in device memory */
  uint64_t device_allocs;   /* device allocations ever made */
  uint64_t device_live_bytes;
  uint64_t kernels_run;     /* executed to their end */
  uint64_t kernels_skipped; /* accepted, but hold an instruction the interpreter lacks */
  uint64_t faults;          /* launches of unloaded code, or of another device's code */
  uint64_t last_kernel;     /* device address of the last launched kernel's descriptor */
} simgpu_counters;

typedef void (*simgpu_read_counters_fn)(simgpu_counters *);
#endif
