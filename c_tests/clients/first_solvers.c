/* A process's first calls into the kernels that are compiled into rocBLAS, rocSOLVER, rocSPARSE and rocRAND.
 * The simulated GPU skips them, so no result is read. Three of these libraries are installed without headers.
 */
#include <hip/hip_runtime_api.h>

#include "figures.h"

typedef void *handle;
typedef const float *scalar;
enum { N = 24, PLAIN = 111, UPPER = 121, NON_UNIT = 131, PHILOX = 404 };

int rocblas_create_handle(handle *);
int rocblas_saxpy(handle, int, scalar, void *, int, void *, int);
int rocblas_sscal(handle, int, scalar, void *, int);
int rocblas_sdot(handle, int, void *, int, void *, int, float *);
int rocblas_snrm2(handle, int, void *, int, float *);
int rocblas_isamax(handle, int, void *, int, int *);
int rocblas_sgemv(handle, int, int, int, scalar, void *, int, void *, int, scalar, void *, int);
int rocblas_sger(handle, int, int, scalar, void *, int, void *, int, void *, int);
int rocblas_ssymv(handle, int, int, scalar, void *, int, void *, int, scalar, void *, int);
int rocblas_strsv(handle, int, int, int, int, void *, int, void *, int);
int rocblas_sgeam(handle, int, int, int, int, scalar, void *, int, scalar, void *, int, void *, int);

int rocsolver_sgetrf(handle, int, int, void *, int, void *, void *);
int rocsolver_spotrf(handle, int, int, void *, int, void *);
int rocsolver_sgeqrf(handle, int, int, void *, int, void *);
int rocsolver_strtri(handle, int, int, int, void *, int, void *);

int rocsparse_create_handle(handle *), rocsparse_create_mat_descr(handle *);
int rocsparse_scsrmv(handle, int, int, int, int, scalar, handle, void *, void *, void *, handle, void *,
                     scalar, void *);
int rocsparse_scoomv(handle, int, int, int, int, scalar, handle, void *, void *, void *, void *, scalar,
                     void *);
int rocsparse_scsrmm(handle, int, int, int, int, int, int, scalar, handle, void *, void *, void *, void *,
                     int, scalar, void *, int);
int rocsparse_csr2coo(handle, void *, int, int, void *, int);
int rocsparse_sgthr(handle, int, void *, void *, void *, int);

int rocrand_create_generator(handle *, int);
int rocrand_generate_uniform(handle, void *, size_t);
int rocrand_generate_normal(handle, void *, size_t, float, float);

static const float ONE = 1, TWO = 2;
static void *matrix, *input, *output, *indices;

static void *zeros(void) {
  enum { BYTES = 1 << 20 };
  void *buffer;
  REQUIRE_OK(hipMalloc(&buffer, BYTES));
  REQUIRE_OK(hipMemset(buffer, 0, BYTES));
  return buffer;
}

static void vectors_and_matrices(handle blas) {
  REQUIRE_OK(rocblas_saxpy(blas, N, &ONE, input, 1, output, 1));
  REQUIRE_OK(rocblas_sscal(blas, N, &TWO, input, 1));
  REQUIRE_OK(rocblas_sdot(blas, N, input, 1, output, 1, &(float){0}));
  REQUIRE_OK(rocblas_snrm2(blas, N, input, 1, &(float){0}));
  REQUIRE_OK(rocblas_isamax(blas, N, input, 1, &(int){0}));
  REQUIRE_OK(rocblas_sgemv(blas, PLAIN, N, N, &ONE, matrix, N, input, 1, &ONE, output, 1));
  REQUIRE_OK(rocblas_sger(blas, N, N, &ONE, input, 1, output, 1, matrix, N));
  REQUIRE_OK(rocblas_ssymv(blas, UPPER, N, &ONE, matrix, N, input, 1, &ONE, output, 1));
  REQUIRE_OK(rocblas_strsv(blas, UPPER, PLAIN, NON_UNIT, N, matrix, N, input, 1));
  REQUIRE_OK(rocblas_sgeam(blas, PLAIN, PLAIN, N, N, &ONE, matrix, N, &ONE, input, N, output, N));
}

static void factorisations(handle blas) {
  REQUIRE_OK(rocsolver_sgetrf(blas, N, N, matrix, N, input, output));
  REQUIRE_OK(rocsolver_spotrf(blas, UPPER, N, matrix, N, output));
  REQUIRE_OK(rocsolver_sgeqrf(blas, N, N, matrix, N, input));
  REQUIRE_OK(rocsolver_strtri(blas, UPPER, NON_UNIT, N, matrix, N, output));
}

static void sparse_products(void) {
  handle sparse, layout;
  REQUIRE_OK(rocsparse_create_handle(&sparse));
  REQUIRE_OK(rocsparse_create_mat_descr(&layout));
  REQUIRE_OK(rocsparse_scsrmv(sparse, PLAIN, N, N, N, &ONE, layout, matrix, indices, indices, NULL, input,
                              &ONE, output));
  REQUIRE_OK(
      rocsparse_scoomv(sparse, PLAIN, N, N, N, &ONE, layout, matrix, indices, indices, input, &ONE, output));
  REQUIRE_OK(rocsparse_scsrmm(sparse, PLAIN, PLAIN, N, N, N, N, &ONE, layout, matrix, indices, indices, input,
                              N, &ONE, output, N));
  REQUIRE_OK(rocsparse_csr2coo(sparse, indices, N, N, output, 0));
  REQUIRE_OK(rocsparse_sgthr(sparse, N, matrix, input, indices, 0));
}

static void random_numbers(void) {
  handle generator;
  REQUIRE_OK(rocrand_create_generator(&generator, PHILOX));
  REQUIRE_OK(rocrand_generate_uniform(generator, output, N));
  REQUIRE_OK(rocrand_generate_normal(generator, output, N, 0, 1));
}

int main(void) {
  handle blas;
  REQUIRE_OK(hipStreamCreate(&(hipStream_t){0}));
  matrix = zeros(), input = zeros(), output = zeros(), indices = zeros();
  REQUIRE_OK(rocblas_create_handle(&blas));

  const baseline start = start_measuring();
  vectors_and_matrices(blas);
  factorisations(blas);
  sparse_products();
  random_numbers();
  REQUIRE_OK(hipDeviceSynchronize());
  write_figures(start);
  return EXIT_SUCCESS;
}
