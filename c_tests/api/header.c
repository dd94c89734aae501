/* Compiled as C and as C++, with hipshim.h in each position beside HIP's own header.
 * WITHOUT_HIP is not linked to HIP either, so the shim has to open it. */
#ifdef WITHOUT_HIP
#define HIPSHIM_NO_HIP_HEADERS
#endif
#ifdef AFTER_HIP
#include <hip/hip_runtime_api.h>
#endif
#include <hipshim.h>
#ifdef BEFORE_HIP
#include <hip/hip_runtime_api.h>
#endif

#include <stdio.h>

#if defined(WITHOUT_HIP) == defined(HIP_VERSION_MAJOR)
#error "hipshim.h must include HIP's header unless it is told not to"
#endif

int main(int argc, char **argv) {
  hipModule_t first, second;
  hipFunction_t function;
  hipshim_info info;
  info.struct_size = sizeof info;
  if (argc != 2 || hipModuleLoad(&first, argv[1]) != hipSuccess ||
      hipModuleLoad(&second, argv[1]) != hipSuccess ||
      hipModuleGetFunction(&function, second, "answer") != hipSuccess ||
      hipshim_module_info(second, &info) != hipSuccess || hipModuleUnload(first) != hipSuccess) {
    printf("failed: %s\n", hipshim_last_message());
    return 1;
  }
  return info.holders == 2 ? 0 : 1;
}
