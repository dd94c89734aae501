/* Usage: peak PROGRAM ARGUMENTS...
 * Prints the program's peak memory. A child of the Python runner would start with the runner's own as its
 * peak. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
  if (argc < 2) return 2;
  if (fork() == 0) _exit(execv(argv[1], argv + 1));
  int status;
  struct rusage usage;
  if (wait3(&status, 0, &usage) < 0) return 2;
  printf("\nbench own_peak_bytes %ld\n", usage.ru_maxrss * 1024);
  return status != 0;
}
