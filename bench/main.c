/* Usage: measure NAME ARGUMENTS..., with the shim preloaded. scripts/bench calls it. */
#include <sys/mman.h>

#include "bench.h"

module_calls bare, shim;

static const struct {
  const char *name;
  measurement *run;
} measurements[] = {
    {"first-load", measure_first_load},
    {"repeat-load", measure_repeat_load},
    {"lookup", measure_lookup},
    {"launch", measure_launch},
    {"null-launch", measure_null_launch},
    {"lazy-start", measure_lazy_start},
    {"growth", measure_growth},
    {"threads", measure_threads},
    {"module-memory", measure_module_memory},
    {"handle-memory", measure_handle_memory},
};

/* The bytes go on the heap, as the shim's copy does: HIP searches /proc/self/maps for an image's address, so
 * where it lies changes what a load costs. */
source open_source(const char *route, const char *path) {
  if (strcmp(route, "path") == 0) return (source){read_file(path), path};
  image file = read_file(path);
  image copy = {malloc(file.size), file.size};
  CHECK(copy.bytes);
  memcpy(copy.bytes, file.bytes, file.size);
  munmap(file.bytes, file.size);
  return (source){copy, NULL};
}

hipModule_t load_with(const module_calls *calls, source from) {
  hipModule_t module;
  CHECK_OK(from.path ? calls->load_path(&module, from.path) : calls->load_data(&module, from.code.bytes));
  return module;
}

source salted(source generated, uint32_t salt) {
  static const char mark[] = "salt follows:";
  char *found = memmem(generated.code.bytes, generated.code.size, mark, strlen(mark));
  CHECK(found);
  memcpy(found + strlen(mark), &salt, sizeof salt);
  return generated;
}

void fill_in_turn(char **batch, int size, char **names) {
  int count = 0;
  while (names[count]) count++;
  for (int i = 0; i < size; i++) batch[i] = names[i % count];
}

int main(int argc, char **argv) {
  bare = (module_calls){BARE(hipModuleLoadData), BARE(hipModuleLoad), BARE(hipModuleGetFunction),
                        BARE(hipModuleUnload)};
  shim = (module_calls){hipModuleLoadData, hipModuleLoad, hipModuleGetFunction, hipModuleUnload};
  CHECK(shim.load_data != bare.load_data);
  CHECK_OK(hipSetDevice(0));
  for (size_t i = 0; argc > 1 && i < COUNT_OF(measurements); i++) {
    if (strcmp(argv[1], measurements[i].name) != 0) continue;
    measurements[i].run(argv + 2);
    return EXIT_SUCCESS;
  }
  fputs("measure: no such measurement; run scripts/bench\n", stderr);
  return EXIT_FAILURE;
}
