// Usage: first_products rocblas|rocblas-eager|hipblaslt
// The first matrix products of a process: three layouts and three sizes for each type. The eager form calls
// rocblas_initialize() first. CLIENT_FIGURES names a file for what they cost, as JSON.
// The memory map goes beside it, to show which runtime the process had.
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#include <hipblaslt/hipblaslt.h>
#include <rocblas/rocblas.h>
#include <sys/resource.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <string>

#include "simgpu.h"

#define CHECK_OK(call) check_ok(call, #call)

namespace {
constexpr float ONE = 1;
constexpr size_t BYTES = 64 << 20;
void *a, *b, *c, *workspace;
int products;

// All three libraries return 0 for success.
void check_ok(int status, const char *call) {
  if (status == 0) return;
  fprintf(stderr, "%s gave %d\n", call, status);
  exit(EXIT_FAILURE);
}

template <class Product> void for_each_shape(Product product) {
  const std::pair<bool, bool> transposes[] = {{false, false}, {false, true}, {true, false}};
  for (auto [transpose_a, transpose_b] : transposes)
    for (int n : {64, 513, 2048}) {
      product(transpose_a, transpose_b, n);
      products++;
    }
}

void with_rocblas() {
  auto operation = [](bool transpose) {
    return transpose ? rocblas_operation_transpose : rocblas_operation_none;
  };
  rocblas_handle handle;
  CHECK_OK(rocblas_create_handle(&handle));
  for (auto type : {rocblas_datatype_f32_r, rocblas_datatype_f16_r, rocblas_datatype_bf16_r})
    for_each_shape([&](bool transpose_a, bool transpose_b, int n) {
      CHECK_OK(rocblas_gemm_ex(handle, operation(transpose_a), operation(transpose_b), n, n, n, &ONE, a, type,
                               n, b, type, n, &ONE, c, type, n, c, type, n, rocblas_datatype_f32_r,
                               rocblas_gemm_algo_standard, 0, 0));
    });
}

void set_transpose(hipblasLtMatmulDesc_t product, hipblasLtMatmulDescAttributes_t which, bool transpose) {
  const hipblasOperation_t operation = transpose ? HIPBLAS_OP_T : HIPBLAS_OP_N;
  CHECK_OK(hipblasLtMatmulDescSetAttribute(product, which, &operation, sizeof operation));
}

void with_hipblaslt() {
  hipblasLtHandle_t handle;
  hipblasLtMatmulPreference_t preference;
  CHECK_OK(hipblasLtCreate(&handle));
  CHECK_OK(hipblasLtMatmulPreferenceCreate(&preference));
  CHECK_OK(hipblasLtMatmulPreferenceSetAttribute(preference, HIPBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                                 &BYTES, sizeof BYTES));
  for (auto type : {HIP_R_16F, HIP_R_16BF})
    for_each_shape([&](bool transpose_a, bool transpose_b, int n) {
      hipblasLtMatrixLayout_t m;
      hipblasLtMatmulDesc_t product;
      hipblasLtMatmulHeuristicResult_t best;
      int found = 0;
      CHECK_OK(hipblasLtMatrixLayoutCreate(&m, type, n, n, n));
      CHECK_OK(hipblasLtMatmulDescCreate(&product, HIPBLAS_COMPUTE_32F, HIP_R_32F));
      set_transpose(product, HIPBLASLT_MATMUL_DESC_TRANSA, transpose_a);
      set_transpose(product, HIPBLASLT_MATMUL_DESC_TRANSB, transpose_b);
      CHECK_OK(hipblasLtMatmulAlgoGetHeuristic(handle, product, m, m, m, m, preference, 1, &best, &found));
      CHECK_OK(found != 1);
      CHECK_OK(hipblasLtMatmul(handle, product, &ONE, a, m, b, m, &ONE, c, m, c, m, &best.algo, workspace,
                               BYTES, nullptr));
    });
}

void write_figures(const char *path, double ms) {
  simgpu_counters device{};
  if (auto read = simgpu_read_counters_fn(dlsym(RTLD_DEFAULT, "simgpu_read_counters"))) read(&device);
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  FILE *file = fopen(path, "w");
  CHECK_OK(!file);
  fprintf(file, "{\"ms\": %.1f, \"peak_mb\": %ld, \"loads\": %lu, \"code_bytes\": %lu, \"faults\": %lu}\n",
          ms, usage.ru_maxrss >> 10, device.code_loads, device.code_live_bytes, device.faults);
  CHECK_OK(fclose(file));
  std::ofstream(path + std::string(".maps")) << std::ifstream("/proc/self/maps").rdbuf();
}
} // namespace

int main(int argc, char **argv) {
  const std::string mode = argc == 2 ? argv[1] : "";
  if (mode != "rocblas" && mode != "rocblas-eager" && mode != "hipblaslt") {
    fprintf(stderr, "usage: %s rocblas|rocblas-eager|hipblaslt\n", argv[0]);
    return 2;
  }
  for (void **buffer : {&a, &b, &c, &workspace}) CHECK_OK(hipMalloc(buffer, BYTES));
  hipStream_t stream;
  CHECK_OK(hipStreamCreate(&stream)); // HIP builds its own kernels here, which is not ours to measure

  const clock_t start = clock();
  if (mode == "rocblas-eager") rocblas_initialize();
  mode == "hipblaslt" ? with_hipblaslt() : with_rocblas();
  CHECK_OK(hipDeviceSynchronize());
  const double ms = (clock() - start) * 1e3 / CLOCKS_PER_SEC;

  printf("%d products, last error %d\n", products, hipGetLastError());
  if (const char *path = getenv("CLIENT_FIGURES")) write_figures(path, ms);
}
