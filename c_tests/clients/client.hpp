// What the clients of AMD's libraries share.
#ifndef CLIENT_HPP
#define CLIENT_HPP

#include <hip/hip_runtime_api.h>
#include <hipblaslt/hipblaslt.h>

#include <utility>

#include "figures.h"

struct Shape {
  bool transpose_a, transpose_b;
  int m, n, k;
};

// The layouts of a training step.
constexpr Shape LAYOUTS[] = {{false, false, 0, 0, 0}, {false, true, 0, 0, 0}, {true, false, 0, 0, 0}};
constexpr float ONE = 1;

// Multiplies with hipBLASLt's first choice of kernel. `data` serves as every matrix, since no result is read.
class Multiplier {
public:
  Multiplier(void *data, void *workspace, size_t workspace_bytes)
      : data(data), workspace(workspace), workspace_bytes(workspace_bytes) {
    REQUIRE_OK(hipblasLtCreate(&handle));
    REQUIRE_OK(hipblasLtMatmulPreferenceCreate(&preference));
    REQUIRE_OK(hipblasLtMatmulPreferenceSetAttribute(preference, HIPBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                                     &workspace_bytes, sizeof workspace_bytes));
  }

  void multiply(hipDataType type, Shape shape) {
    auto layout = [&](bool transpose, int rows, int columns) {
      hipblasLtMatrixLayout_t layout;
      if (transpose) std::swap(rows, columns);
      REQUIRE_OK(hipblasLtMatrixLayoutCreate(&layout, type, rows, columns, rows));
      return layout;
    };
    const auto a = layout(shape.transpose_a, shape.m, shape.k),
               b = layout(shape.transpose_b, shape.k, shape.n), c = layout(false, shape.m, shape.n);
    hipblasLtMatmulDesc_t product;
    REQUIRE_OK(hipblasLtMatmulDescCreate(&product, HIPBLAS_COMPUTE_32F, HIP_R_32F));
    auto set_transpose = [&](hipblasLtMatmulDescAttributes_t which, bool transpose) {
      const hipblasOperation_t operation = transpose ? HIPBLAS_OP_T : HIPBLAS_OP_N;
      REQUIRE_OK(hipblasLtMatmulDescSetAttribute(product, which, &operation, sizeof operation));
    };
    set_transpose(HIPBLASLT_MATMUL_DESC_TRANSA, shape.transpose_a);
    set_transpose(HIPBLASLT_MATMUL_DESC_TRANSB, shape.transpose_b);

    hipblasLtMatmulHeuristicResult_t best;
    int found = 0;
    REQUIRE_OK(hipblasLtMatmulAlgoGetHeuristic(handle, product, a, b, c, c, preference, 1, &best, &found));
    REQUIRE_OK(found != 1);
    REQUIRE_OK(hipblasLtMatmul(handle, product, &ONE, data, a, data, b, &ONE, data, c, data, c, &best.algo,
                               workspace, workspace_bytes, nullptr));
  }

private:
  hipblasLtHandle_t handle;
  hipblasLtMatmulPreference_t preference;
  void *data, *workspace;
  size_t workspace_bytes;
};

#endif
