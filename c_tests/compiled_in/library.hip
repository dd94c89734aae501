// Compiled twice, with WHICH_FILE as 1 and as 2.
#include <hip/hip_runtime.h>
#include <utility>

#include "library.h"

template <int> __global__ void shared(int *out) { *out = WHICH_FILE; }

// Each file has its own, under one name.
static __global__ void namesake(int *out) { *out = WHICH_FILE; }
const void *second_namesake();

#if WHICH_FILE == 2

__global__ void second(int *out) { *out = ANSWER_B; }
const void *second_namesake() { return (void *)namesake; }
void launch_shared(int *out) { shared<0><<<1, 1>>>(out); }

#else

__global__ void second(int *out);
__global__ void answer(int *out) { *out = ANSWER_A; }

__device__ int counter = COUNTER_START;
__global__ void next(int *out) { *out = counter++; }

namespace demo {
template <int value> __global__ void fill(int *out) { *out = value; }
} // namespace demo

// These make the file large enough to be sliced.
__global__ void padding() { asm volatile(".fill %0, 4, 0xbf800000" ::"n"(PADDING_BYTES / 4)); }
template <int... numbers> const void *numbered_kernel(int number, std::integer_sequence<int, numbers...>) {
  static const void *const kernels[] = {(void *)demo::fill<numbers>...};
  return kernels[number];
}
const void *numbered_kernel(int number) {
  return numbered_kernel(number, std::make_integer_sequence<int, NUMBERED>());
}
const void *first_namesake() { return (void *)namesake; }

void launch_fill(int *out, hipStream_t stream) { demo::fill<FILLED><<<1, 1, 0, stream>>>(out); }
void launch_shared_too(int *out) { shared<0><<<1, 1>>>(out); }

#if defined(BALLAST) && defined(__HIP_DEVICE_COMPILE__)
__attribute__((used)) __device__ char ballast[BALLAST_BYTES] = {1};
#endif

#ifdef MANAGED
__managed__ int managed = COUNTER_START;
extern "C" int read_managed() { return managed; }
#endif

#if defined(COMPLETE) || !defined(__HIP_DEVICE_COMPILE__)
__global__ void host_only(int *) {}
__device__ int host_only_variable;
#endif

#ifndef __HIP_DEVICE_COMPILE__
extern "C" const compiled_library library;
const compiled_library library = {
    (void *)answer,    (void *)next,        &counter,    (void *)second,  (void *)shared<0>,
    (void *)host_only, &host_only_variable, launch_fill, numbered_kernel, {first_namesake, second_namesake}};
#endif

#endif
