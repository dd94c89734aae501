/* hipModuleGetFunction. Arguments: FILE KERNEL MISSING_KERNEL. */
#include "bench.h"

enum { BATCH = 200 };

typedef struct {
  const module_calls *calls;
  hipModule_t module;
  const char *name;
  hipError_t expected;
} lookup;

static double lookup_ns(const void *argument) {
  const lookup *asked = argument;
  hipFunction_t function;
  int wrong = 0;
  double start = now_ns();
  for (int i = 0; i < BATCH; i++)
    wrong += asked->calls->get_function(&function, asked->module, asked->name) != asked->expected;
  double elapsed = now_ns() - start;
  CHECK_EQ(wrong, 0);
  CHECK_EQ(hipGetLastError(), asked->expected);
  return elapsed / BATCH;
}

/* Prints: bare and shim for a hit, then for a miss. The shim is asked through a second holder's handle. */
void measure_lookup(char **arguments) {
  source object = open_source("memory", arguments[0]);
  hipModule_t own = load_with(&bare, object);
  load_with(&shim, object);
  hipModule_t shared = load_with(&shim, object);
  const lookup lookups[] = {{&bare, own, arguments[1], hipSuccess},
                            {&shim, shared, arguments[1], hipSuccess},
                            {&bare, own, arguments[2], hipErrorNotFound},
                            {&shim, shared, arguments[2], hipErrorNotFound}};
  contender sides[COUNT_OF(lookups)];
  for (size_t i = 0; i < COUNT_OF(lookups); i++) sides[i] = (contender){lookup_ns, &lookups[i], 0};
  take_turns(sides, COUNT_OF(sides));
  print_bests(sides, COUNT_OF(sides));
}
