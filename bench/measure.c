/* Usage: measure NAME ARGUMENTS... */
#include <dlfcn.h>
#include <link.h>
#include <math.h>

#include "bench.h"

enum { LEAST_ROUNDS = 5, TURN_NS = 1000000, TOTAL_NS = 200000000, MOST_ROUNDS = TOTAL_NS / TURN_NS };

static double best_of_turn(double (*sample_ns)(bool through_shim), bool side) {
  double best = INFINITY, end = process_ns() + TURN_NS;
  do best = fmin(best, sample_ns(side));
  while (process_ns() < end);
  return best;
}

static int ascending(const void *left, const void *right) {
  double one = *(const double *)left, other = *(const double *)right;
  return (one > other) - (one < other);
}

static double median(double *values, int count) {
  qsort(values, count, sizeof *values, ascending);
  return values[count / 2];
}

/* The machine's speed drifts by more than the shim adds, so only turns that follow each other are compared.
 */
void take_turns(double (*sample_ns)(bool through_shim)) {
  double bare[MOST_ROUNDS], ratios[MOST_ROUNDS], end = process_ns() + TOTAL_NS;
  int rounds = 0;
  for (; rounds < LEAST_ROUNDS || process_ns() < end; rounds++) {
    bare[rounds] = best_of_turn(sample_ns, false);
    ratios[rounds] = best_of_turn(sample_ns, true) / bare[rounds];
  }
  result("bare", median(bare, rounds));
  result("ratio", median(ratios, rounds));
}

void *runtime_function(const char *name) {
  Dl_info unused;
  struct link_map *runtime;
  CHECK(dladdr1(BARE(hipGetDevice), &unused, (void **)&runtime, RTLD_DL_LINKMAP));
  const ElfW(Sym) *symbol = NULL;
  const char *names = NULL;
  for (const ElfW(Dyn) *entry = runtime->l_ld; entry->d_tag != DT_NULL; entry++) {
    if (entry->d_tag == DT_SYMTAB) symbol = (const ElfW(Sym) *)entry->d_un.d_ptr;
    if (entry->d_tag == DT_STRTAB) names = (const char *)entry->d_un.d_ptr;
  }
  while (strcmp(names + symbol->st_name, name) != 0) symbol++; /* it is there */
  return (void *)(runtime->l_addr + symbol->st_value);
}

name_list read_names(const char *path) {
  image file = read_file(path);
  name_list list = {calloc(file.size + 1, sizeof(char *)), 0};
  char *rest = (char *)file.bytes;
  while ((list.names[list.count] = strtok_r(rest, "\n", &rest))) list.count++;
  return list;
}

#define NAMED(function) {#function, function}

int main(int argc, char **argv) {
  const struct {
    const char *name;
    measurement *run;
  } measurements[] = {
      NAMED(first_load),        NAMED(repeat_load),        NAMED(lookup_hit),   NAMED(lookup_miss),
      NAMED(every_kernel),      NAMED(module_launch),      NAMED(late_library), NAMED(many_binaries),
      NAMED(scratch),           NAMED(compiled_in_launch), NAMED(growth),       NAMED(early_library),
      NAMED(alternating_files), NAMED(every_device),       NAMED(many_threads), NAMED(jit),
      NAMED(real_launch),       NAMED(unused_kernels)};
  for (size_t i = 0; argc > 1 && i < COUNT_OF(measurements); i++) {
    if (strcmp(argv[1], measurements[i].name) != 0) continue;
    measurements[i].run(argv + 2);
    return EXIT_SUCCESS;
  }
  fputs("measure: no such measurement; run scripts/bench\n", stderr);
  return EXIT_FAILURE;
}
