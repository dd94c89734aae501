/* Times candidate kernels with a cold instruction cache, and names the fastest.
 * Each kernel takes one argument, a pointer to its workspace.
 *
 *   cc tuner.c $(pkg-config --cflags --libs hipshim) -o tuner
 *   ./tuner candidates.hsaco KERNEL... */
#include <hipshim.h>
#include <stdio.h>
#include <stdlib.h>

enum { WORKSPACE_BYTES = 4 << 20, WORKSPACE_LIMIT = 256 << 20, ROUNDS = 5 };

static void check(hipError_t error) {
  if (error == hipSuccess) return;
  fprintf(stderr, "tuner: %s %s\n", hipGetErrorName(error), hipshim_last_message());
  exit(EXIT_FAILURE);
}

/* Microseconds for one launch. By the time a slot comes round again, the others have pushed its code out. */
static float time_kernel(hipshim_rotation *rotation, unsigned slots, hipshim_scratch *arena,
                         const char *name) {
  hipEvent_t start, stop;
  check(hipEventCreate(&start));
  check(hipEventCreate(&stop));
  void *workspace, *arguments[] = {&workspace};
  check(hipshim_scratch_alloc(arena, WORKSPACE_BYTES, NULL, &workspace));

  for (unsigned i = 0; i < (1 + ROUNDS) * slots; i++) {
    if (i == slots) check(hipEventRecord(start, NULL)); /* the first round only warms the runtime up */
    hipFunction_t kernel;
    check(hipshim_rotation_get_function(rotation, i % slots, name, &kernel));
    check(hipModuleLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL));
  }
  check(hipEventRecord(stop, NULL));
  check(hipshim_scratch_free(arena, workspace, NULL)); /* safe while the kernels still run */

  float milliseconds;
  check(hipEventSynchronize(stop));
  check(hipEventElapsedTime(&milliseconds, start, stop));
  check(hipEventDestroy(start));
  check(hipEventDestroy(stop));
  return milliseconds * 1000 / (ROUNDS * slots);
}

int main(int argc, char **argv) {
  if (argc < 3) {
    fprintf(stderr, "usage: %s CODE_OBJECT KERNEL...\n", argv[0]);
    return 2;
  }
  hipshim_rotation *rotation;
  hipshim_rotation_stats stats = {.struct_size = sizeof stats};
  check(hipshim_rotation_create(&rotation, 0)); /* 0: enough slots to overflow the cache */
  check(hipshim_rotation_add_file(rotation, argv[1], 0));
  check(hipshim_rotation_get_stats(rotation, &stats));
  hipshim_scratch *arena;
  check(hipshim_scratch_create(&arena, NULL, WORKSPACE_LIMIT));

  const char *fastest = NULL;
  float best = 0;
  for (char **name = argv + 2; *name; name++) {
    hipFunction_t kernel;
    if (hipshim_rotation_get_function(rotation, 0, *name, &kernel) == hipErrorNotFound) {
      printf("%-24s not in this file\n", *name);
      continue;
    }
    float time = time_kernel(rotation, stats.slots, arena, *name);
    printf("%-24s %.2f us\n", *name, time);
    if (!fastest || time < best) fastest = *name, best = time;
  }

  check(hipshim_scratch_destroy(arena));
  check(hipshim_rotation_destroy(rotation));
  if (fastest) printf("fastest over %u copies: %s\n", (unsigned)stats.slots, fastest);
  return fastest ? EXIT_SUCCESS : EXIT_FAILURE;
}
