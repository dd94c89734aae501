#ifndef RANDOM_CALLS_H
#define RANDOM_CALLS_H

#include "harness.h"

unsigned below(unsigned bound);
bool one_in(unsigned odds);

/* Prints a call's result and the last error. Returns whether it succeeded. */
bool record(const char *call, const char *detail, hipError_t code);

/* compiled_in.c, which is left out where no hipcc built its libraries. */
__attribute__((weak)) void open_early_libraries(void);
__attribute__((weak)) void compiled_in_step(void);

#endif
