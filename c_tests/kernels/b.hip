#include "kernel.h"

KERNEL answer(int *out) { *out = ANSWER_B; }
KERNEL helper(int *out) { *out = ANSWER_HELPER; }
