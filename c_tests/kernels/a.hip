#include "kernel.h"

KERNEL answer(int *out) { *out = ANSWER_A; }
