// Kernels whose author forgot extern "C".
namespace blas {
template <class T> __attribute__((global)) void scale(T *out) { *out = 2; }
template __attribute__((global)) void scale(int *);
} // namespace blas

__attribute__((global)) void saxpy(int *out) { *out = 1; }
