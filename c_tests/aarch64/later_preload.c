/* If the loader took the shim for the caller of dlsym, this would find itself. */
#include <unistd.h>

#include "check.h"

int wrapped_calls;

pid_t getppid(void) {
  CHECK(++wrapped_calls == 1);
  return ((pid_t(*)(void))dlsym(RTLD_NEXT, "getppid"))();
}
