#include "failing_write.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "harness.h"

static atomic_int writes_left;
static void (*on_failure)(void);

void fail_from_write(int number, void (*action)(void)) {
  writes_left = number;
  on_failure = action;
}

static bool is_entry(int descriptor) {
  char link[64], path[PATH_MAX] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  return readlink(link, path, sizeof path - 1) > 0 && strstr(path, ".hipshim-cache");
}

ssize_t write(int descriptor, const void *bytes, size_t size) {
  if (!on_failure || !is_entry(descriptor) || --writes_left > 0)
    return syscall(SYS_write, descriptor, bytes, size);
  syscall(SYS_write, descriptor, bytes, size / 2);
  on_failure();
  errno = ENOSPC;
  return -1;
}
