// One kind of module data for each build. `next` writes COUNTER_START at its first launch.
#include "kernel.h"

KERNEL answer(int *out) { *out = ANSWER_A; }

#if defined(variable)
DEVICE int counter = COUNTER_START;
KERNEL next(int *out) { *out = counter++; }
#elif defined(local_static)
KERNEL next(int *out) {
  static int launches;
  *out = COUNTER_START + launches++;
}
#elif defined(constant_variable)
CONSTANT int counter = COUNTER_START;
KERNEL next(int *out) { *out = counter; }
#elif defined(exported_const)
extern const CONSTANT int counter = COUNTER_START;
KERNEL next(int *out) { *out = counter; }
#elif defined(with_constructor)
DEVICE __attribute__((constructor)) void construct() { asm volatile("s_nop 0"); }
#endif

// Read-only and unexported, so it is no state: it only makes the image large.
#ifdef PADDING
__attribute__((used)) static const DEVICE char padding[PADDING] = {1};
#endif
