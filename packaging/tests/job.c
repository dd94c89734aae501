/* The main job, as a plain HIP program: loads one code object ten times and runs each module.
 * It prints how many results were right and how many copies the simulated GPU received. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

#include "answers.h"
#include "simgpu.h"

static void check(hipError_t error) {
  if (error == hipSuccess) return;
  fprintf(stderr, "job: %s\n", hipGetErrorName(error));
  exit(1);
}

static int code_loads(void) {
  simgpu_counters counters;
  ((simgpu_read_counters_fn)dlsym(RTLD_DEFAULT, "simgpu_read_counters"))(&counters);
  return (int)counters.code_loads;
}

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  int *out, result = 0, right = 0;
  check(hipMalloc((void **)&out, sizeof *out));
  check(hipMemset(out, 0, sizeof *out)); /* makes HIP load its own code */
  int loads_before = code_loads();

  for (int i = 0; i < 10; i++) {
    hipModule_t module;
    hipFunction_t answer;
    void *arguments[] = {&out};
    check(hipModuleLoad(&module, argv[1]));
    check(hipModuleGetFunction(&answer, module, "answer"));
    check(hipMemset(out, 0, sizeof *out));
    check(hipModuleLaunchKernel(answer, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL));
    check(hipMemcpy(&result, out, sizeof result, hipMemcpyDeviceToHost));
    right += result == ANSWER_A;
  }
  printf("right: %d, copies: %d\n", right, code_loads() - loads_before);
  return 0;
}
