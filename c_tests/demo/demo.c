/* An ordinary HIP program that knows nothing of the shim. Like an FFT library that loads its kernels
 * for every plan, it loads one code object many times, keeps each module, and runs it. */
#include <time.h>

#include "harness.h"

enum { PLANS = 100 };

static double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static double device_bytes(void) {
  if (simulated()) return counters().code_live_bytes;
  size_t available, total;
  CHECK_OK(hipMemGetInfo(&available, &total));
  return total - available;
}

/* A real GPU has no load counter, but each copy of the code has a hipFunction_t of its own. */
static int count_distinct(const hipFunction_t functions[PLANS]) {
  int distinct = 0;
  for (int i = 0; i < PLANS; i++) {
    int first = 0;
    while (functions[first] != functions[i]) first++;
    distinct += first == i;
  }
  return distinct;
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s CODE_OBJECT\n", argv[0]);
    return 2;
  }
  image code = read_file(argv[1]);
  int version;
  CHECK_OK(hipRuntimeGetVersion(&version));
  start_counting();
  double bytes_before = device_bytes();

  hipModule_t modules[PLANS];
  double start = now_ms();
  for (int i = 0; i < PLANS; i++) modules[i] = load(code);
  double load_time = now_ms() - start;
  double bytes = device_bytes() - bytes_before;

  hipFunction_t functions[PLANS];
  int correct = 0;
  for (int i = 0; i < PLANS; i++) {
    functions[i] = function_of(modules[i], "answer");
    correct += run(functions[i]) == ANSWER_A;
  }

  printf("%d loads of one %zu KiB code object, on HIP %d.%d with %s %s\n", PLANS, code.size >> 10,
         version / 10000000, version / 100000 % 100, simulated() ? "a simulated" : "this machine's",
         THIS_ARCH);
  printf("correct results\t%d\n", correct);
  printf("real loads\t%d\n", simulated() ? (int)real_loads() : count_distinct(functions));
  printf("device bytes\t%.0f\n", bytes);
  printf("time in loads (ms)\t%.1f\n", load_time);

  for (int i = 0; i < PLANS; i++) CHECK_OK(hipModuleUnload(modules[i]));
  return correct == PLANS ? EXIT_SUCCESS : EXIT_FAILURE;
}
