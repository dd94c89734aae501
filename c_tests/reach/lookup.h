/* A client that finds each HIP function by name. */
#ifndef LOOKUP_H
#define LOOKUP_H

#include "harness.h"

typedef void *(*finder)(const char *name);

#define FOUND(find, function) ((__typeof__(function) *)find(#function))

/* Loads one image twice, unloads the first and runs the second. Returns whether the two were one. */
static inline bool shares_through(finder find) {
  hipModule_t modules[2];
  hipFunction_t functions[2];
  CHECK_OK(FOUND(find, hipModuleLoad)(&modules[0], KERNEL_PATH("a.hsaco")));
  CHECK_OK(FOUND(find, hipModuleLoadDataEx)(&modules[1], read_kernel("a.hsaco").bytes, 0, NULL, NULL));
  for (int i = 0; i < 2; i++)
    CHECK_OK(FOUND(find, hipModuleGetFunction)(&functions[i], modules[i], "answer"));
  CHECK_OK(FOUND(find, hipModuleUnload)(modules[0]));

  int *out;
  void *arguments[] = {&out};
  CHECK_OK(FOUND(find, hipHostMalloc)((void **)&out, sizeof *out, hipHostMallocDefault));
  CHECK_OK(FOUND(find, hipModuleLaunchKernel)(functions[1], 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL));
  CHECK_OK(FOUND(find, hipDeviceSynchronize)());
  CHECK_EQ(*out, ANSWER_A);
  CHECK_OK(FOUND(find, hipModuleUnload)(modules[1]));
  return functions[0] == functions[1];
}

#endif
