/* Heap bytes in use, by malloc's own count, which includes its overhead. */
#include <malloc.h>
#include <math.h>

#include "bench.h"

enum { FEW_HANDLES = 1000, MANY_HANDLES = 100000, STEP = 100 };

static double heap_bytes(void) {
  struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

static void load_and_use(const module_calls *calls, source object, const char *kernel) {
  hipFunction_t function;
  hipModule_t module = load_with(calls, object);
  if (kernel) CHECK_OK(calls->get_function(&function, module, kernel));
}

static double bytes_per_module(const module_calls *calls, source object, const char *kernel, int count) {
  load_and_use(calls, salted(object, count), kernel); /* the first load sets much up */
  double before = heap_bytes();
  for (int i = 0; i < count; i++) load_and_use(calls, salted(object, i), kernel);
  return (heap_bytes() - before) / count;
}

/* Arguments: FILE COUNT [KERNEL]. Prints: bare and shim, for a distinct module, with KERNEL looked up. */
void measure_module_memory(char **arguments) {
  source object = open_source("memory", arguments[0]);
  printf("%f ", bytes_per_module(&bare, object, arguments[2], atoi(arguments[1])));
  printf("%f\n", bytes_per_module(&shim, object, arguments[2], atoi(arguments[1])));
}

/* Arguments: FILE KERNEL. Prints the bytes of a further handle at their worst, just after a table grew. */
void measure_handle_memory(char **arguments) {
  source object = open_source("memory", arguments[0]);
  load_and_use(&shim, object, arguments[1]);
  double before = heap_bytes(), worst = 0;
  for (int handles = 1; handles <= MANY_HANDLES; handles++) {
    load_and_use(&shim, object, arguments[1]);
    if (handles >= FEW_HANDLES && handles % STEP == 0) worst = fmax(worst, (heap_bytes() - before) / handles);
  }
  CHECK_EQ(real_loads(), 1);
  printf("%f\n", worst);
}
