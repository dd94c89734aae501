/* Counts the file calls that grow with a directory. */
#include <dirent.h>
#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runs.h"

_Atomic int file_calls;

#define COUNTED(name, ...) ((void)file_calls++, ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))(__VA_ARGS__))

int statx(int directory, const char *path, int flags, unsigned mask, struct statx *out) {
  return COUNTED(statx, directory, path, flags, mask, out);
}
int unlink(const char *path) { return COUNTED(unlink, path); }
DIR *opendir(const char *path) { return COUNTED(opendir, path); }
