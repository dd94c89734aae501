/* What a client's work cost. CLIENT_FIGURES names a file for that, as JSON. The memory map goes beside it, to
 * show which runtime the process had. */
#ifndef FIGURES_H
#define FIGURES_H

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#include "simgpu.h"

/* HIP and all of AMD's libraries return 0 for success. */
#define REQUIRE_OK(call) require_ok(call, #call)
static inline void require_ok(int status, const char *call) {
  if (status == 0) return;
  fprintf(stderr, "%s gave %d\n", call, status);
  exit(EXIT_FAILURE);
}

/* All are 0 on a real GPU. */
static inline simgpu_counters device_counters(void) {
  static simgpu_counters counters;
  simgpu_read_counters_fn read = (simgpu_read_counters_fn)dlsym(RTLD_DEFAULT, "simgpu_read_counters");
  if (read) read(&counters);
  return counters;
}

typedef struct {
  clock_t time;
  simgpu_counters device;
} baseline;

static inline baseline start_measuring(void) {
  baseline start = {0, device_counters()};
  start.time = clock();
  return start;
}

static inline void write_figures(baseline start) {
  const double ms = (clock() - start.time) * 1e3 / CLOCKS_PER_SEC;
  const simgpu_counters device = device_counters();
  const char *path = getenv("CLIENT_FIGURES");
  if (!path) return;
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  FILE *file = fopen(path, "w");
  REQUIRE_OK(!file);
  fprintf(file, "{\"ms\": %.1f, \"peak_mb\": %ld, \"loads\": %lu, \"code_bytes\": %lu, \"faults\": %lu}\n",
          ms, usage.ru_maxrss >> 10, device.code_loads - start.device.code_loads,
          device.code_live_bytes - start.device.code_live_bytes, device.faults);
  REQUIRE_OK(fclose(file));

  char text[4096];
  snprintf(text, sizeof text, "%s.maps", path);
  FILE *maps = fopen("/proc/self/maps", "r"), *copy = fopen(text, "w");
  REQUIRE_OK(!maps || !copy);
  while (fgets(text, sizeof text, maps)) fputs(text, copy);
  REQUIRE_OK(fclose(maps) || fclose(copy));
}

#endif
