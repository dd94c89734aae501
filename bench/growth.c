/* The time and heap that COUNT of something take. Arguments: modules|handles|misses COUNT. */
#include <malloc.h>

#include "bench.h"

static double heap_bytes(void) {
  struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

static void miss(hipModule_t module, int number) {
  char name[32];
  hipFunction_t function;
  snprintf(name, sizeof name, "absent_%d", number);
  CHECK_EQ(hipModuleGetFunction(&function, module, name), hipErrorNotFound);
  CHECK_EQ(hipGetLastError(), error_left_by_a_miss());
}

void growth(char **arguments) {
  bool are_distinct = strcmp(arguments[0], "modules") == 0, only_misses = strcmp(arguments[0], "misses") == 0;
  int count = atoi(arguments[1]);
  hipModule_t *modules = calloc(count, sizeof *modules);
  image code = read_kernel("a.hsaco");
  const int answer_a = ANSWER_A;
  unsigned char *answer = memmem(code.bytes, code.size, &answer_a, sizeof answer_a);
  start_counting();
  hipModule_t first = load(code);
  function_of(first, "answer");
  error_left_by_a_miss(); /* its first call starts a thread, which is not to be measured */

  double heap_before = heap_bytes(), begin = thread_ns();
  for (int i = 0; i < count; i++) {
    if (are_distinct) memcpy(answer, &i, sizeof i);
    if (!only_misses) function_of(modules[i] = load(code), "answer");
    miss(only_misses ? first : modules[i], i);
  }
  result("bytes", heap_bytes() - heap_before);
  for (int i = 0; i < count && !only_misses; i++) CHECK_OK(hipModuleUnload(modules[i]));
  result("ns", thread_ns() - begin);
}
