/* A HIP runtime whose driver is in trouble: BROKEN_BY says how it fails to count devices. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *hipGetErrorName(int code) { return code == 3 ? "hipErrorNotInitialized" : "hipErrorUnknown"; }

int hipGetDeviceCount(int *count) {
  const char *how = getenv("BROKEN_BY");
  printf("noise on standard output");
  fflush(stdout);
  if (strcmp(how, "crash") == 0) abort();
  if (strcmp(how, "hang") == 0) pause();
  *count = 0;
  return 3;
}
