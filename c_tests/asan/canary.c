/* Usage: canary write | leak
 * Makes the mistakes that scripts/test-asan is there to catch, to show that it would. */
#include "harness.h"
#include "hipshim.h"

int main(int argc, char **argv) {
  CHECK_EQ(argc, 2);
  unsigned *volatile block = NULL;
  /* A stale register may still point at the last one. */
  for (int i = 0; i < 100; i++) block = malloc(sizeof *block);
  if (strcmp(argv[1], "write") == 0) {
    free(block);
    /* This program is not instrumented, so only checks inside the shim's own code can see it. */
    CHECK_OK(hipshim_version(block, NULL, NULL));
  }
  return EXIT_SUCCESS;
}
