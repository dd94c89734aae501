// Self-contained kernels with loops, shared memory and scratch, for targets that the vendor libraries lack.
template <int N> __attribute__((global)) void sum(int *out, const int *in, int count) {
  __attribute__((shared)) int tile[64 * N];
  int stack[100 * N];
  for (int i = 0; i < count; i++) tile[in[i]] = stack[in[i]] = i;
  __builtin_amdgcn_s_barrier();
  *out = tile[*out] + stack[count];
}

template __attribute__((global)) void sum<1>(int *, const int *, int);
template __attribute__((global)) void sum<2>(int *, const int *, int);
template __attribute__((global)) void sum<3>(int *, const int *, int);
