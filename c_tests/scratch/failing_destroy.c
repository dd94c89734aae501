/* A library between the shim and HIP, in which hipStreamDestroy always fails. */
#include <hip/hip_runtime_api.h>

int failed_destroys;

hipError_t hipStreamDestroy(hipStream_t stream) {
  (void)stream;
  failed_destroys++;
  return hipErrorUnknown;
}
