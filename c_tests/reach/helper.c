/* A library that does not link HIP, and asks whether it is there. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>

bool helper_finds_by_default(const char *name) { return dlsym(RTLD_DEFAULT, name) != NULL; }
