// The README's program that was built for other GPUs.
#include <hip/hip_runtime.h>

__global__ void scale(float *values, float factor) { values[threadIdx.x] *= factor; }

int main() {
  scale<<<1, 1>>>(nullptr, 2);
  return hipGetLastError();
}
