/* An ordinary HIP program that knows nothing of the shim. Like CuPy at its first matrix product, it opens a
 * large library after HIP has started, and runs one of its kernels. */
#include <dlfcn.h>
#include <time.h>
#include <unistd.h>

#include "harness.h"
#include "late_library.h"

static double resident_mib(void) {
  long pages;
  FILE *file = fopen("/proc/self/statm", "r");
  CHECK(file && fscanf(file, "%*d %ld", &pages) == 1);
  fclose(file);
  return (double)pages * sysconf(_SC_PAGESIZE) / (1 << 20);
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s LIBRARY\n", argv[0]);
    return 2;
  }
  int *out;
  CHECK_OK(hipMalloc((void **)&out, sizeof *out));
  write_device_int(out, 0);

  const double mib_before = resident_mib();
  const clock_t start = clock();
  void *library = dlopen(argv[1], RTLD_NOW);
  if (!library) fail_at(__FILE__, __LINE__, "%s", dlerror());
  __typeof__(launch_one_kernel) *launch_one = dlsym(library, "launch_one_kernel");
  CHECK_OK(launch_one(out));
  const bool correct = read_device_int(out) == ANSWER_A;
  const double ms = (clock() - start) * 1e3 / CLOCKS_PER_SEC;

  printf("One kernel from a library of %d compressed code objects, opened after HIP has started\n",
         SOURCE_FILES);
  printf("correct results\t%d\n", correct);
  printf("host memory (MiB)\t%.1f\n", resident_mib() - mib_before);
  printf("processor time (ms)\t%.1f\n", ms);
  return correct ? EXIT_SUCCESS : EXIT_FAILURE;
}
