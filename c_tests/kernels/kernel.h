/* The test kernels use no HIP headers, and only what the simulated GPU interprets. */
#include "answers.h"

#define KERNEL extern "C" __attribute__((global)) void
#define DEVICE __attribute__((device))
#define CONSTANT __attribute__((constant))
