// One reason for each build why a load cannot be put off.
#include "kernel.h"

KERNEL answer(int *out) { *out = ANSWER_A; }

#if defined(with_managed)
__attribute__((managed)) int shared_with_host = COUNTER_START;
KERNEL next(int *out) { *out = shared_with_host; }
#elif defined(with_undefined)
extern "C" DEVICE __attribute__((with_undefined, visibility("default"))) int elsewhere;
KERNEL next(int *out) { *out = elsewhere; }
#endif
