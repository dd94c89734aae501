/* hipModuleGetFunction. Arguments: FILE KERNEL... */
#include "bench.h"

enum { BATCH = 400 };

typedef struct {
  const module_calls *calls;
  hipModule_t module;
  char **names; /* one for each call of a batch */
  hipError_t expected;
} lookup;

static double lookup_ns(const void *argument) {
  const lookup *asked = argument;
  hipFunction_t function;
  int wrong = 0;
  double start = now_ns();
  for (int i = 0; i < BATCH; i++)
    wrong += asked->calls->get_function(&function, asked->module, asked->names[i]) != asked->expected;
  double elapsed = now_ns() - start;
  CHECK_EQ(wrong, 0);
  CHECK_EQ(hipGetLastError(), asked->expected);
  return elapsed / BATCH;
}

/* Prints: bare and shim for hits of the first kernel, for hits of every kernel in turn, and for misses. The
 * shim is asked through a second holder's handle. */
void measure_lookup(char **arguments) {
  source object = open_source("memory", arguments[0]);
  char **kernels = arguments + 1, *same[BATCH], *in_turn[BATCH], *absent[BATCH];
  fill_in_turn(in_turn, BATCH, kernels);
  for (int i = 0; i < BATCH; i++) {
    same[i] = kernels[0];
    CHECK(asprintf(&absent[i], "%s_absent%d", kernels[0], i) > 0);
  }
  hipModule_t own = load_with(&bare, object);
  load_with(&shim, object);
  hipModule_t shared = load_with(&shim, object);
  const lookup lookups[] = {
      {&bare, own, same, hipSuccess},         {&shim, shared, same, hipSuccess},
      {&bare, own, in_turn, hipSuccess},      {&shim, shared, in_turn, hipSuccess},
      {&bare, own, absent, hipErrorNotFound}, {&shim, shared, absent, hipErrorNotFound}};
  contender sides[COUNT_OF(lookups)];
  for (size_t i = 0; i < COUNT_OF(lookups); i++) sides[i] = (contender){lookup_ns, &lookups[i], 0};
  take_turns(sides, COUNT_OF(sides));
  print_bests(sides, COUNT_OF(sides));
}
