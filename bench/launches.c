/* What the shim adds to a launch. */
#include <sys/mman.h>
#include <unistd.h>

#include "bench.h"

enum { BATCH = 20000, MOST_THREADS = 8 };

static __typeof__(hipModuleLaunchKernel) *launch_function[2];
static __typeof__(hipLaunchKernel) *launch_address[2];
static hipFunction_t function;
static const void *address;
static int threads;
static bool current_side;
static double elapsed[MOST_THREADS];

/* Makes this process's copy of a runtime function return success at once, since a real launch varies by far
 * more than the shim adds. A preload would not do: the shim takes a slower path when one is behind it. */
static void *stub_out(void *function) {
  const unsigned char x86_64[] = {0xf3, 0x0f, 0x1e, 0xfa, 0x31, 0xc0, 0xc3}; /* endbr64; xor eax, eax; ret */
  size_t offset = (uintptr_t)function % getpagesize();
  CHECK_EQ(mprotect((char *)function - offset, offset + sizeof x86_64, PROT_READ | PROT_WRITE | PROT_EXEC),
           0);
  return memcpy(function, x86_64, sizeof x86_64);
}

/* The real runtime would refuse these empty grids, so success shows that they reached the stub. */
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
  launch_function[false] = stub_out(runtime_function("hipModuleLaunchKernel"));
  launch_function[true] = hipModuleLaunchKernel;
  take_turns(launch_ns);
}

/* The argument is the number of threads. */
void compiled_in_launch(char **arguments) {
  threads = atoi(arguments[0]);
  CHECK(threads > 0 && threads <= MOST_THREADS);
  start_hip();
  register_binary(); /* this one is never used, and so stays held back */
  address = register_binary();
  launch_address[false] = stub_out(runtime_function("hipLaunchKernel"));
  launch_address[true] = hipLaunchKernel;
  take_turns(launch_ns);
}

static int *out;

/* Only the calls are timed, and they are few enough for the queue to hold. */
static double real_launch_ns(bool side) {
  enum { LAUNCHES = 100 };
  const dim3 one = {1, 1, 1};
  void *arguments[] = {&out};
  unsigned errors = 0;
  double begin = thread_ns();
  for (int i = 0; i < LAUNCHES; i++)
    errors |= address ? launch_address[side](address, one, one, arguments, 0, NULL)
                      : launch_function[side](function, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL);
  double elapsed = thread_ns() - begin;
  CHECK_OK(errors);
  CHECK_EQ(read_device_int(out), ANSWER_A);
  return elapsed / LAUNCHES;
}

/* Through the whole runtime, to the simulated GPU. The argument is the launch function's name. */
void real_launch(char **arguments) {
  start_hip();
  CHECK_OK(hipMalloc((void **)&out, sizeof *out));
  function = function_of(load(read_kernel("a.hsaco")), "answer");
  launch_function[false] = runtime_function("hipModuleLaunchKernel");
  launch_function[true] = hipModuleLaunchKernel;
  launch_address[false] = runtime_function("hipLaunchKernel");
  launch_address[true] = hipLaunchKernel;
  if (strcmp(arguments[0], "hipLaunchKernel") == 0) {
    address = register_binary();
    real_launch_ns(true); /* the runtime knows the kernel only after its first use */
  }
  take_turns(real_launch_ns);
}
