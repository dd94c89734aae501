/* What the shim adds to a launch, with null_launch.c preloaded behind it. */
#include <dlfcn.h>

#include "bench.h"

enum { BATCH = 20000, MOST_THREADS = 8 };

static __typeof__(hipModuleLaunchKernel) *launch_function[2];
static __typeof__(hipLaunchKernel) *launch_address[2];
static hipFunction_t function;
static const void *address;
static int threads;
static bool current_side;
static double elapsed[MOST_THREADS];

/* The real runtime would refuse these empty grids, so success shows that they reached null_launch.c. */
static void launch_batch(int thread) {
  unsigned errors = 0;
  const dim3 empty = {0, 0, 0};
  double begin = thread_ns();
  if (address)
    for (int i = 0; i < BATCH; i++)
      errors |= launch_address[current_side](address, empty, empty, NULL, 0, NULL);
  else
    for (int i = 0; i < BATCH; i++)
      errors |= launch_function[current_side](function, 0, 0, 0, 0, 0, 0, 0, NULL, NULL, NULL);
  elapsed[thread] = (thread_ns() - begin) / BATCH;
  CHECK_OK(errors);
}

static double launch_ns(bool side) {
  current_side = side;
  threads == 1 ? launch_batch(0) : run_threads(threads, launch_batch);
  double sum = 0;
  for (int i = 0; i < threads; i++) sum += elapsed[i];
  return sum / threads;
}

void module_launch(char **arguments) {
  (void)arguments;
  threads = 1;
  function = function_of(load(read_kernel("a.hsaco")), "answer");
  launch_function[false] = dlsym(RTLD_DEFAULT, "null_module_launch");
  launch_function[true] = hipModuleLaunchKernel;
  take_turns(launch_ns);
}

/* The argument is the number of threads. */
void compiled_in_launch(char **arguments) {
  threads = atoi(arguments[0]);
  CHECK(threads > 0 && threads <= MOST_THREADS);
  address = register_binary(read_kernel("a.bundle"));
  launch_address[false] = dlsym(RTLD_DEFAULT, "null_launch");
  launch_address[true] = hipLaunchKernel;
  take_turns(launch_ns);
}
