/* A program that links rocBLAS, rocSOLVER and rocSPARSE, and only starts HIP. */
#include "bench.h"

int main(void) {
  CHECK_OK(hipInit(0));
  result("ns", process_ns());
  return EXIT_SUCCESS;
}
