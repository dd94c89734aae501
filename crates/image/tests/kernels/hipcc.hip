// Built with HIP's own headers and device libraries.
#include <hip/hip_runtime.h>

#ifdef MANAGED
__managed__ int total;
extern "C" __global__ void answer(int *out) { *out = ++total; }
#else
extern "C" __global__ void answer(int *out) {
  assert(out);
  printf("thread %u of block %u\n", unsigned(threadIdx.x), unsigned(blockIdx.x));
}
#endif
