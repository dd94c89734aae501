// Usage: first_products rocblas|rocblas-eager|hipblaslt
// The first matrix products of a process: three layouts and three sizes for each type. The eager form calls
// rocblas_initialize() first.
#include <rocblas/rocblas.h>

#include <string>

#include "client.hpp"

namespace {
constexpr size_t BYTES = 64 << 20;
void *a, *b, *c, *workspace;
int products;

template <class Product> void for_each_shape(Product product) {
  for (Shape layout : LAYOUTS)
    for (int n : {64, 513, 2048}) {
      product(Shape{layout.transpose_a, layout.transpose_b, n, n, n});
      products++;
    }
}

void with_rocblas() {
  auto operation = [](bool transpose) {
    return transpose ? rocblas_operation_transpose : rocblas_operation_none;
  };
  rocblas_handle handle;
  REQUIRE_OK(rocblas_create_handle(&handle));
  for (auto type : {rocblas_datatype_f32_r, rocblas_datatype_f16_r, rocblas_datatype_bf16_r})
    for_each_shape([&](Shape shape) {
      const int n = shape.n;
      REQUIRE_OK(rocblas_gemm_ex(handle, operation(shape.transpose_a), operation(shape.transpose_b), n, n, n,
                                 &ONE, a, type, n, b, type, n, &ONE, c, type, n, c, type, n,
                                 rocblas_datatype_f32_r, rocblas_gemm_algo_standard, 0, 0));
    });
}

void with_hipblaslt() {
  Multiplier multiplier(a, workspace, BYTES);
  for (auto type : {HIP_R_16F, HIP_R_16BF})
    for_each_shape([&](Shape shape) { multiplier.multiply(type, shape); });
}
} // namespace

int main(int argc, char **argv) {
  const std::string mode = argc == 2 ? argv[1] : "";
  if (mode != "rocblas" && mode != "rocblas-eager" && mode != "hipblaslt") {
    fprintf(stderr, "usage: %s rocblas|rocblas-eager|hipblaslt\n", argv[0]);
    return 2;
  }
  for (void **buffer : {&a, &b, &c, &workspace}) REQUIRE_OK(hipMalloc(buffer, BYTES));
  hipStream_t stream;
  REQUIRE_OK(hipStreamCreate(&stream)); // HIP builds its own kernels here, which is not ours to measure

  const baseline start = start_measuring();
  if (mode == "rocblas-eager") rocblas_initialize();
  mode == "hipblaslt" ? with_hipblaslt() : with_rocblas();
  REQUIRE_OK(hipDeviceSynchronize());
  write_figures(start);
  printf("%d products, last error %d\n", products, hipGetLastError());
}
