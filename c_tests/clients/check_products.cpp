// Runs many different matrix-product kernels of rocBLAS or hipBLASLt, and checks each result against the
// CPU's. Usage: check_products rocblas|hipblaslt [EVERY [FIRST [FILTER]]] It runs the library's own choice
// for each problem, and the solutions whose index is FIRST modulo EVERY (0 and 50). FILTER keeps the problems
// whose name contains it, such as "bf16 TN". VERBOSE=1 lists every product on stderr. Prints one JSON line,
// and exits with 1 if a result is wrong or nothing ran. The inputs are multiples of 1/8, so sums are exact in
// any order, and `hash` should be the same in every run on one GPU, with or without a preload.
#define ROCBLAS_BETA_FEATURES_API
#define ROCBLAS_NO_DEPRECATED_WARNINGS
#include <hipblaslt/hipblaslt-ext.hpp>
#include <rocblas/rocblas.h>

#include <algorithm>
#include <complex>
#include <cstdio>
#include <cstring>
#include <random>
#include <set>

using Number = std::complex<double>;
struct Type {
  const char *name;
  size_t size;
  rocblas_datatype rocblas;
  hipDataType hip;
  double tolerance;
};
static const Type F16{"f16", 2, rocblas_datatype_f16_r, HIP_R_16F, 0x1p-10},
    BF16{"bf16", 2, rocblas_datatype_bf16_r, HIP_R_16BF, 0x1p-7},
    F32{"f32", 4, rocblas_datatype_f32_r, HIP_R_32F, 0}, F64{"f64", 8, rocblas_datatype_f64_r, HIP_R_64F, 0},
    C32{"c32", 8, rocblas_datatype_f32_c, HIP_C_32F, 0}, C64{"c64", 16, rocblas_datatype_f64_c, HIP_C_64F, 0},
    I8{"i8", 1, rocblas_datatype_i8_r, HIP_R_8I, 0}, I32{"i32", 4, rocblas_datatype_i32_r, HIP_R_32I, 0};
static bool is_integer(const Type &t) { return &t == &I8 || &t == &I32; }
static bool is_complex(const Type &t) { return &t == &C32 || &t == &C64; }
static void must(int status) {
  if (status) fprintf(stderr, "check_products: a HIP or library call failed with %d\n", status), exit(2);
}

struct Bf16 { // Exact for the inputs, which have few bits.
  uint16_t bits;
  Bf16(float x) {
    uint32_t u;
    memcpy(&u, &x, 4), bits = u >> 16;
  }
  operator double() const {
    uint32_t u = uint32_t(bits) << 16;
    float x;
    memcpy(&x, &u, 4);
    return x;
  }
};
template <class F> static void as_real(const Type &t, void *p, F f) {
  &t == &F16                 ? f((_Float16 *)p)
  : &t == &BF16              ? f((Bf16 *)p)
  : &t == &I8                ? f((int8_t *)p)
  : &t == &I32               ? f((int32_t *)p)
  : &t == &F32 || &t == &C32 ? f((float *)p)
                             : f((double *)p);
}
static void put(const Type &t, void *p, Number x) {
  as_real(t, p, [&](auto *q) {
    using T = std::decay_t<decltype(*q)>;
    q[0] = T(x.real());
    if (is_complex(t)) q[1] = T(x.imag());
  });
}
static Number get(const Type &t, void *p) {
  Number x;
  as_real(t, p, [&](auto *q) { x = {double(q[0]), is_complex(t) ? double(q[1]) : 0}; });
  return x;
}

struct Matrix { // A batch of column-major matrices with padded columns, filled from a seed.
  const Type &type;
  int rows, columns, ld;
  int64_t stride;
  std::vector<char> host;
  void *device;
  Matrix(const Type &t, int r, int c, int batch, int seed)
      : type(t), rows(r), columns(c), ld(r + 8), stride(ld * c), host(stride * batch * t.size) {
    std::mt19937 random(seed);
    auto next = [&] { return (int(random() % 17) - 8) / (is_integer(t) ? 1.0 : 8.0); };
    for (size_t i = 0; i < host.size(); i += t.size) put(t, &host[i], {next(), next()});
    must(hipMalloc(&device, host.size())), upload();
  }
  ~Matrix() { must(hipFree(device)); }
  void upload() { must(hipMemcpy(device, host.data(), host.size(), hipMemcpyHostToDevice)); }
  Number at(int64_t i) { return get(type, &host[i * type.size]); }
};

static int every = 50, first, products, wrong, refused;
static uint64_t all_hashes;
static std::set<int> done;

struct Problem { // D = activation(2 op(A) op(B) - C + bias)
  std::string name;
  const Type &compute;
  int ta, tb, m, n, k, batch, shape, epilogue;
  Matrix a, b, c, d, bias;
  std::vector<Number> expected;
  alignas(16) char alpha[16], beta[16];
  Problem(std::string name, const Type &in, const Type &out, const Type &compute, int ta, int tb,
          const int *s, int shape, int epilogue)
      : name(name), compute(compute), ta(ta), tb(tb), m(s[0]), n(s[1]), k(s[2]), batch(s[3]), shape(shape),
        epilogue(epilogue), a(in, ta ? k : m, ta ? m : k, batch, 1), b(in, tb ? n : k, tb ? k : n, batch, 2),
        c(out, m, n, batch, 3), d(out, m, n, batch, 4), bias(out, m, 1, 1, 5) {
    put(compute, alpha, 2), put(compute, beta, -1);
    for (int64_t e = 0; e < d.stride * batch; e++) {
      const int64_t z = e / d.stride, j = e % d.stride / d.ld, i = e % d.ld;
      if (i >= m) {
        expected.push_back(d.at(e));
        continue;
      } // The padding must not change.
      Number x = -c.at(e) + (epilogue & HIPBLASLT_EPILOGUE_BIAS ? bias.at(i) : 0);
      for (int l = 0; l < k; l++)
        x += 2.0 * a.at(z * a.stride + (ta ? l + i * a.ld : i + l * a.ld)) *
             b.at(z * b.stride + (tb ? j + l * b.ld : l + j * b.ld));
      const double r = x.real();
      expected.push_back(epilogue & HIPBLASLT_EPILOGUE_RELU ? std::max(r, 0.0)
                         : epilogue & HIPBLASLT_EPILOGUE_GELU
                             ? r / 2 * (1 + tanh(0.7978845608 * (r + 0.044715 * r * r * r)))
                             : x);
    }
  }
  // Each chosen solution runs once: on the shape that its index picks or, failing that, on the last.
  bool wants(int index) {
    index = abs(index);
    return index % every == first && (index / every % 3 == shape || shape == 2) && !done.count(index);
  }
  template <class Launch> void check(int index, Launch launch) {
    d.upload(), done.insert(abs(index));
    if (launch()) {
      refused++;
      return;
    }
    std::vector<char> result(d.host.size());
    must(hipDeviceSynchronize()),
        must(hipMemcpy(result.data(), d.device, result.size(), hipMemcpyDeviceToHost));
    uint64_t hash = 0xcbf29ce484222325;
    for (unsigned char byte : result) hash = (hash ^ byte) * 0x100000001b3;
    const double slack = epilogue & HIPBLASLT_EPILOGUE_GELU ? 1e-4 : 0;
    int bad = 0;
    for (size_t e = 0; e < expected.size(); e++)
      bad += !(abs(get(d.type, &result[e * d.type.size]) - expected[e]) <=
               (d.type.tolerance + slack) * abs(expected[e]) + slack);
    products++, wrong += bad > 0, all_hashes = all_hashes * 31 + hash;
    if (bad || getenv("VERBOSE"))
      fprintf(stderr, "%s solution %d: hash %016lx, %d wrong\n", name.c_str(), index, hash, bad);
  }
};

static void with_rocblas(Problem &p) {
  static rocblas_handle handle;
  if (!handle) setenv("ROCBLAS_USE_HIPBLASLT", "0", 1), must(rocblas_create_handle(&handle));
  auto call = [&](auto function, auto... rest) {
    return function(handle, rocblas_operation(111 + p.ta), rocblas_operation(111 + p.tb), p.m, p.n, p.k,
                    p.alpha, p.a.device, p.a.type.rocblas, p.a.ld, p.a.stride, p.b.device, p.b.type.rocblas,
                    p.b.ld, p.b.stride, p.beta, p.c.device, p.c.type.rocblas, p.c.ld, p.c.stride, p.d.device,
                    p.d.type.rocblas, p.d.ld, p.d.stride, p.batch, p.compute.rocblas,
                    rocblas_gemm_algo_solution_index, rest...);
  };
  int count = 0;
  if (call(rocblas_gemm_strided_batched_ex_get_solutions, 0, nullptr, &count) || !count) return;
  std::vector<int> indices(count);
  must(call(rocblas_gemm_strided_batched_ex_get_solutions, 0, indices.data(), &count));
  std::sort(indices.begin(), indices.end());
  p.check(0, [&] { return call(rocblas_gemm_strided_batched_ex, 0, 0); });
  for (int i : indices)
    if (p.wants(i)) p.check(i, [&] { return call(rocblas_gemm_strided_batched_ex, i, 0); });
}

static void with_hipblaslt(Problem &p) {
  static hipblasLtHandle_t handle;
  static void *workspace;
  const size_t room = 32 << 20;
  if (is_complex(p.compute)) return;
  if (!handle) must(hipblasLtCreate(&handle)), must(hipMalloc(&workspace, room));
  hipblasLtMatrixLayout_t layouts[4], *next = layouts, &a = layouts[0], &b = layouts[1], &c = layouts[2],
                                      &d = layouts[3];
  for (Matrix *x : {&p.a, &p.b, &p.c, &p.d}) {
    must(hipblasLtMatrixLayoutCreate(next, x->type.hip, x->rows, x->columns, x->ld));
    must(hipblasLtMatrixLayoutSetAttribute(*next, HIPBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &p.batch,
                                           sizeof p.batch));
    must(hipblasLtMatrixLayoutSetAttribute(*next++, HIPBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &x->stride,
                                           sizeof x->stride));
  }
  const auto compute = &p.compute == &F64   ? HIPBLAS_COMPUTE_64F
                       : &p.compute == &I32 ? HIPBLAS_COMPUTE_32I
                                            : HIPBLAS_COMPUTE_32F;
  const auto ta = hipblasOperation_t(111 + p.ta), tb = hipblasOperation_t(111 + p.tb);
  hipblasLtMatmulDesc_t product;
  must(hipblasLtMatmulDescCreate(&product, compute, p.compute.hip));
  auto set = [&](auto attribute, auto value) {
    must(hipblasLtMatmulDescSetAttribute(product, attribute, &value, sizeof value));
  };
  set(HIPBLASLT_MATMUL_DESC_TRANSA, ta), set(HIPBLASLT_MATMUL_DESC_TRANSB, tb),
      set(HIPBLASLT_MATMUL_DESC_EPILOGUE, p.epilogue);
  if (p.epilogue & HIPBLASLT_EPILOGUE_BIAS)
    set(HIPBLASLT_MATMUL_DESC_BIAS_POINTER, p.bias.device),
        set(HIPBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, p.bias.type.hip);
  auto launch = [&](hipblasLtMatmulAlgo_t *algo) {
    return hipblasLtMatmul(handle, product, p.alpha, p.a.device, a, p.b.device, b, p.beta, p.c.device, c,
                           p.d.device, d, algo, workspace, room, nullptr);
  };
  std::vector<hipblasLtMatmulHeuristicResult_t> all;
  hipblaslt_ext::getAllAlgos(handle, hipblaslt_ext::GemmType::HIPBLASLT_GEMM, ta, tb, p.a.type.hip,
                             p.b.type.hip, p.c.type.hip, p.d.type.hip, compute, all);
  auto index = [](auto x) { return hipblaslt_ext::getIndexFromAlgo(x.algo); };
  std::sort(all.begin(), all.end(), [&](auto &x, auto &y) { return index(x) < index(y); });
  if (!all.empty()) p.check(0, [&] { return launch(nullptr); });
  size_t needed;
  for (auto &x : all)
    if (p.wants(index(x)) &&
        !hipblaslt_ext::matmulIsAlgoSupported(handle, product, p.alpha, a, b, p.beta, c, d, x.algo, needed) &&
        needed <= room)
      p.check(index(x), [&] { return launch(&x.algo); });
  for (auto layout : layouts) hipblasLtMatrixLayoutDestroy(layout);
  hipblasLtMatmulDescDestroy(product);
}

int main(int argc, char **argv) {
  const std::string library = argc > 1 ? argv[1] : "", filter = argc > 4 ? argv[4] : "";
  if (argc > 2) every = atoi(argv[2]);
  if (argc > 3) first = atoi(argv[3]);
  if ((library != "rocblas" && library != "hipblaslt") || every < 1)
    return fputs("usage: check_products rocblas|hipblaslt [EVERY [FIRST [FILTER]]]\n", stderr), 2;
  const Type *types[][3] = {{&F32, &F32, &F32}, {&F64, &F64, &F64},   {&F16, &F16, &F32},
                            {&F16, &F32, &F32}, {&BF16, &BF16, &F32}, {&BF16, &F32, &F32},
                            {&I8, &I32, &I32},  {&C32, &C32, &C32},   {&C64, &C64, &C64}};
  const int shapes[][4] = {
      {37, 21, 75, 2}, {19, 9, 600, 1}, {64, 32, 128, 1}}; // m, n, k, batch: odd; deep; aligned
  const int epilogues[] = {HIPBLASLT_EPILOGUE_RELU_BIAS, HIPBLASLT_EPILOGUE_GELU_BIAS,
                           HIPBLASLT_EPILOGUE_DEFAULT};
  for (auto [in, out, compute] : types)
    for (int ta : {0, 1})
      for (int tb : {0, 1})
        for (int shape : {0, 1, 2}) {
          const int *s = shapes[shape], epilogue = library == "hipblaslt" && compute == &F32
                                                       ? epilogues[shape]
                                                       : HIPBLASLT_EPILOGUE_DEFAULT;
          char name[80];
          snprintf(name, sizeof name, "[%s>%s %c%c] %dx%dx%dx%d epilogue %d", in->name, out->name, "NT"[ta],
                   "NT"[tb], s[0], s[1], s[2], s[3], epilogue);
          if (!strstr(name, filter.c_str())) continue;
          Problem problem(name, *in, *out, *compute, ta, tb, s, shape, epilogue);
          library == "rocblas" ? with_rocblas(problem) : with_hipblaslt(problem);
        }
  printf("{\"library\": \"%s\", \"products\": %d, \"wrong\": %d, \"refused\": %d, \"hash\": \"%016lx\"}\n",
         library.c_str(), products, wrong, refused, all_hashes);
  return wrong || !products;
}
