/* Needs the installed header, and calls nothing but the shim. */
#include <hipshim.h>
#include <stdio.h>

int main(void) {
  unsigned major, minor, patch;
  if (hipshim_version(&major, &minor, &patch) != hipSuccess) return 1;
  printf("hipshim %u.%u.%u\n", major, minor, patch);
  return 0;
}
