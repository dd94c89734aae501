/* A preload that hooks dlsym as overlays and GPU limiters do: it answers one name, and asks glibc the rest.
 */
#include <dlfcn.h>

#include "harness.h"

#ifdef __aarch64__
#define OLDEST_GLIBC "GLIBC_2.17"
#else
#define OLDEST_GLIBC "GLIBC_2.2.5"
#endif

static int hip_lookups;

void *dlsym(void *handle, const char *name) {
  if (strcmp(name, "hook_hip_lookups") == 0) return &hip_lookups;
  hip_lookups += strncmp(name, "hip", 3) == 0;
  return ((__typeof__(dlsym) *)dlvsym(RTLD_NEXT, "dlsym", OLDEST_GLIBC))(handle, name);
}
