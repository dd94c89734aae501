/* This program stands in front of dl_iterate_phdr, to see when the simulated GPU takes the loader's lock. */
#include <dlfcn.h>
#include <link.h>

#include "harness.h"

static _Atomic int walks;

int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data) {
  Dl_info caller;
  if (dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "libhsa-runtime64")) walks++;
  return ((__typeof__(dl_iterate_phdr) *)dlsym(RTLD_NEXT, "dl_iterate_phdr"))(visit, data);
}

/* The sanitizer calls dl_iterate_phdr before dlsym can work. */
TEST(a_load_takes_the_loaders_lock_and_a_launch_does_not, "no asan", "passes bare") {
  if (!simulated()) skip("needs the simulated GPU");
  start_counting();
  walks = 0;
  hipModule_t module = load(read_kernel("a.hsaco"));
  CHECK_EQ(walks, 1);
  CHECK_EQ(answer_of(module), ANSWER_A);
  CHECK_EQ(walks, 1);
}
