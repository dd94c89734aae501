// One kernel named `answer` for each way of having state, or of reaching outside itself, or of seeming to.
// Choose with -DCASE.
#define KERNEL extern "C" __attribute__((global))
#define DEVICE __attribute__((device))
#define CONSTANT __attribute__((constant))

#if defined(PLAIN)
KERNEL void answer(int *out) { *out = 42; }

#elif defined(LARGE_NUMBER)
KERNEL void answer(int *out) { *out = 0x12345678; }

#elif defined(LONG_BRANCH)
// With -amdgpu-s-branch-bits, a branch over this loop's body is too long for one instruction.
KERNEL void answer(int *out, int count) {
#pragma nounroll
  for (int round = 0; round < count; round++)
    asm volatile(".rept 64\n v_nop\n .endr\n v_nop\n v_nop\n v_nop\n v_nop");
  *out = count;
}

#elif defined(HELPER)
DEVICE __attribute__((noinline)) int twice(int number) { return 2 * number; }
KERNEL void answer(int *out) { *out = twice(*out); }

#elif defined(FUNCTION_POINTER)
KERNEL void answer(void (*function)()) { function(); }

#elif defined(PRINTF)
// Clang turns printf into calls to the device library, which these stand in for.
using Word = unsigned long;
extern "C" DEVICE int printf(const char *, ...);
extern "C" DEVICE Word __ockl_printf_begin(Word version) { return version; }
extern "C" DEVICE Word __ockl_printf_append_string_n(Word message, const char *text, Word, unsigned) {
  asm volatile("" : : "v"(text));
  return message;
}
KERNEL void answer() { printf("the answer\n"); }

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
