/* hipModuleLaunchKernel. Arguments: FILE KERNEL. */
#include <dlfcn.h>

#include "bench.h"

enum { REAL_BATCH = 20, NULL_BATCH = 10000 };

typedef __typeof__(hipModuleLaunchKernel) *launcher;

static hipFunction_t function;
static int *out;
static const unsigned long *null_launches;

static double launch_ns(launcher call, int batch) {
  void *arguments[] = {&out};
  unsigned errors = 0;
  double start = now_ns();
  for (int i = 0; i < batch; i++) errors |= call(function, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL);
  double elapsed = now_ns() - start;
  CHECK_OK(errors);
  return elapsed / batch;
}

static double real_launch_ns(const void *call) {
  CHECK_OK(hipDeviceSynchronize());
  return launch_ns((launcher)call, REAL_BATCH);
}

static double null_launch_ns(const void *call) {
  unsigned long before = *null_launches;
  double elapsed = launch_ns((launcher)call, NULL_BATCH);
  CHECK_EQ(*null_launches - before, NULL_BATCH);
  return elapsed;
}

/* Prints: bare, shim, and bare again, whose difference from the first is the method's noise. */
static void compare(double (*sample)(const void *), launcher direct, char **arguments) {
  function = function_of(load(read_file(arguments[0])), arguments[1]);
  CHECK_OK(hipMalloc((void **)&out, sizeof *out));
  CHECK(direct != hipModuleLaunchKernel);
  contender sides[] = {{sample, direct, 0}, {sample, hipModuleLaunchKernel, 0}, {sample, direct, 0}};
  take_turns(sides, COUNT_OF(sides));
  CHECK_OK(hipDeviceSynchronize());
  print_bests(sides, COUNT_OF(sides));
}

void measure_launch(char **arguments) { compare(real_launch_ns, BARE(hipModuleLaunchKernel), arguments); }

void measure_null_launch(char **arguments) {
  null_launches = dlsym(RTLD_DEFAULT, "null_launches");
  CHECK(null_launches);
  compare(null_launch_ns, dlsym(RTLD_DEFAULT, "null_launch"), arguments);
}
