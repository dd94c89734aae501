/* Linked into a library that links HIP itself, as a Python extension does. */
#include <stdlib.h>

#include "library.h"

extern const compiled_library library;

#define TRY(call)                                                                                            \
  if ((call) != hipSuccess) return -__LINE__

/* Returns the sum of what a compiled-in kernel and a module's `answer` write, or minus the line that failed.
 */
int run_both_kinds(const char *module_path) {
  int *out, sum = 0;
  void *arguments[] = {&out};
  hipStream_t stream;
  hipModule_t module;
  hipFunction_t function;
  TRY(hipStreamCreate(&stream));
  TRY(hipHostMalloc((void **)&out, sizeof *out, 0));
  library.launch(out, stream);
  TRY(hipGetLastError());
  TRY(hipStreamSynchronize(stream));
  sum += *out;
  TRY(hipModuleLoad(&module, module_path));
  TRY(hipModuleGetFunction(&function, module, "answer"));
  TRY(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL));
  TRY(hipStreamSynchronize(stream));
  TRY(hipModuleUnload(module));
  TRY(hipStreamDestroy(stream));
  return sum + *out;
}
