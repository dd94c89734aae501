#include "../kernels/kernel.h"

KERNEL __attribute__((amdgpu_flat_work_group_size(1, 128))) answer(int *out) { *out = 1; }
