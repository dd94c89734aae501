/* load_with_hip FILE KERNEL [FILE KERNEL...]: prints the device's target, then loads each file with HIP and
 * prints a line of its kernel's attributes. Exits with 1 if a call fails. */
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

#define MUST(call) must(call, #call)
static void must(hipError_t error, const char *call) {
  if (!error) return;
  fprintf(stderr, "%s: %s\n", call, hipGetErrorName(error));
  exit(1);
}

static void describe(const char *path, const char *kernel) {
  hipModule_t module;
  hipFunction_t function;
  printf("%s\t", path);
  MUST(hipModuleLoad(&module, path));
  MUST(hipModuleGetFunction(&function, module, kernel));
  for (int attribute = 0; attribute < HIP_FUNC_ATTRIBUTE_MAX; attribute++) {
    int value;
    MUST(hipFuncGetAttribute(&value, attribute, function));
    printf(" %d", value);
  }
  putchar('\n');
  MUST(hipModuleUnload(module));
}

int main(int argc, char **argv) {
  hipDeviceProp_t device;
  MUST(hipGetDeviceProperties(&device, 0));
  puts(device.gcnArchName);
  for (int i = 1; i + 1 < argc; i += 2) describe(argv[i], argv[i + 1]);
  return 0;
}
