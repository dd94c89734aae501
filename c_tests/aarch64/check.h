/* scripts/test-aarch64 builds this directory for qemu-user. The harness needs HIP, which is not there. */
#ifndef CHECK_H
#define CHECK_H

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HIPSHIM_NO_HIP_HEADERS
#include "hipshim.h"

#define CHECK(condition)                                                                                     \
  ((condition) ? (void)0 : (printf("%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), exit(1)))

hipError_t hipModuleLoadFatBinary(hipModule_t *module, const void *image);

/* What the stub runtime has seen, and what it is to do inside its next load. */
typedef struct {
  int loads, live;
  uintptr_t arguments[11]; /* of the latest hipModuleLoadDataEx or launch */
  void (*during_load)(void);
} stub_state;
extern stub_state stub;

#endif
