// Kernels whose launches the runtime refuses. refused.c launches them.
#include <hip/hip_runtime.h>

template <typename> struct a_policy_with_a_very_long_name {};
template <typename Policy>
__global__ __launch_bounds__(128) void bounded(int *out, Policy * = nullptr, Policy * = nullptr) {
  *out = 1;
}

__global__ void printing(int *out) { printf("%d", *out); }

extern "C" void launch_bounded(int *out, unsigned threads, unsigned shared_bytes) {
  bounded<a_policy_with_a_very_long_name<float>><<<1, threads, shared_bytes>>>(out);
}
extern "C" void launch_printing(int *out) { printing<<<1, 1>>>(out); }
