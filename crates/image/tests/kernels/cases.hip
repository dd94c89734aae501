// One kernel named `answer` for each way of having, or only seeming to have, state. Choose with -DCASE.
#define KERNEL extern "C" __attribute__((global))
#define DEVICE __attribute__((device))
#define CONSTANT __attribute__((constant))

#if defined(PLAIN)
KERNEL void answer(int *out) { *out = 42; }

#elif defined(CONSTANT_TABLE)
KERNEL void answer(int *out) {
  static const int primes[] = {2, 3, 5, 7, 11, 13, 17, 19, 23};
  out[0] = primes[out[1]];
}

#elif defined(STRING)
KERNEL void answer(const char **out) { *out = "as printf and assert leave behind"; }

#elif defined(VTABLE)
struct Shape {
  DEVICE virtual int sides() const { return 0; }
};
struct Square : Shape {
  DEVICE int sides() const override { return 4; }
};
KERNEL void answer(Square *out) {
  Square square;
  __builtin_memcpy(static_cast<void *>(out), static_cast<void *>(&square), sizeof square);
}

#elif defined(SHARED_MEMORY)
KERNEL void answer(int *out, int index) {
  __attribute__((shared)) int tile[256];
  tile[index] = __builtin_amdgcn_workgroup_size_x();
  __builtin_amdgcn_s_barrier();
  *out = tile[*out];
}

#elif defined(DEVICE_VARIABLE)
DEVICE int counter = 1;
KERNEL void answer(int *out) { *out = ++counter; }

#elif defined(ONE_BYTE_VARIABLE)
DEVICE char flag;
KERNEL void answer(int *out) { *out = ++flag; }

#elif defined(CONSTANT_VARIABLE)
CONSTANT int setting = 1;
KERNEL void answer(int *out) { *out = setting; }

#elif defined(LOCAL_STATIC)
KERNEL void answer(int *out) {
  static int calls;
  *out = ++calls;
}

#elif defined(EXPORTED_CONSTANT)
extern const CONSTANT int limits[] = {1, 2, 3};
KERNEL void answer(int *out) { *out = limits[*out]; }

#elif defined(CONSTRUCTOR)
DEVICE __attribute__((constructor)) void start() { __builtin_amdgcn_s_sleep(1); }
KERNEL void answer(int *out) { *out = 42; }

#elif defined(DESTRUCTOR)
DEVICE __attribute__((destructor)) void stop() { __builtin_amdgcn_s_sleep(1); }
KERNEL void answer(int *out) { *out = 42; }

#elif defined(UNDEFINED)
extern DEVICE __attribute__((weak, visibility("default"))) int elsewhere;
KERNEL void answer(int **out) { *out = &elsewhere; }
#endif
