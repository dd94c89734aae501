#include <hipshim.h>
#include <stdio.h>

int main(int argc, char **argv) {
  hipModule_t first, second;
  if (argc != 2 || hipModuleLoad(&first, argv[1]) || hipModuleLoad(&second, argv[1])) {
    fprintf(stderr, "usage: share CODE_OBJECT\n%s\n", hipshim_last_message());
    return 1;
  }

  hipshim_info info = {.struct_size = sizeof info};
  hipshim_stats stats = {.struct_size = sizeof stats};
  if (hipshim_module_info(second, &info) || hipshim_get_stats(&stats)) return 1;
  printf("%d holders, %d real load\n", (int)info.holders, (int)stats.real_loads);

  hipFunction_t kernel;
  if (hipModuleGetFunction(&kernel, second, "anser") != hipSuccess) puts(hipshim_last_message());
  return hipModuleUnload(first) || hipModuleUnload(second);
}
