/* The steps of random_calls that open, use and close libraries with compiled-in kernels. */
#include <dlfcn.h>

#include "libraries.h"
#include "random_calls.h"

static library opened[MOST_BUILDS];
static unsigned build_count;

void open_early_libraries(void) {
  while (build_name(build_count)) build_count++;
  for (unsigned i = 0; i < build_count; i++)
    if (one_in(2)) opened[i] = open_library(build_name(i));
}

static const void *random_symbol(const compiled_library *symbols, bool is_variable) {
  const void *kernels[] = {symbols->answer,
                           symbols->next,
                           symbols->second,
                           symbols->shared,
                           symbols->numbered(below(NUMBERED)),
                           symbols->namesakes[below(2)]()};
  return is_variable ? symbols->counter : kernels[below(COUNT_OF(kernels))];
}

static void use_symbol(const compiled_library *symbols) {
  static int *out;
  const symbol_use *use = &USES[below(USE_COUNT)];
  void *function = on_runtime_handle(use->function);
  if (!function) return;
  if (one_in(2)) function = dlsym(RTLD_DEFAULT, use->function);
  if (!out) out = new_output();
  const compiled_library *others = opened[below(build_count)].symbols;
  const void *symbol = random_symbol(symbols, use->takes_variable);
  const void *other = random_symbol(others ? others : symbols, use->takes_variable);
  *out = 0;
  record(use->function, "", use->call(function, symbol, other, out));
  CHECK_OK(hipDeviceSynchronize());
  printf(" result=%d", *out);
}

void compiled_in_step(void) {
  unsigned build = below(build_count);
  library *target = &opened[build];
  printf(" %s:", build_name(build));
  if (!target->handle) {
    *target = open_library(build_name(build));
    record("dlopen", "", hipSuccess);
  } else if (one_in(4)) {
    close_library(*target);
    *target = (library){0};
    printf(" dlclose");
  } else {
    use_symbol(target->symbols);
  }
}
