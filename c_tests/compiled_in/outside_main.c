/* Linked into a library: uses it from its constructor and its exit handler, and tells the program. */
#include <stdlib.h>

#include "library.h"

extern const compiled_library library;
void ran_outside_main(int result);

static void run(const void *kernel) {
  int *out;
  void *arguments[] = {&out};
  dim3 one = {1, 1, 1};
  if (hipHostMalloc((void **)&out, sizeof *out, 0) || hipLaunchKernel(kernel, one, one, arguments, 0, NULL) ||
      hipDeviceSynchronize())
    abort();
  ran_outside_main(*out);
}

static void run_second(void) { run(library.second); }

__attribute__((constructor)) static void construct(void) {
  run(library.answer);
  atexit(run_second);
}
