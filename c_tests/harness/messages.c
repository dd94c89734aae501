#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harness.h"

#define PREFIX "hipshim: "

/* The kinds that the case has asked about, one after another. */
static char expected[1024];

static bool starts_with(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0;
}

static char *read_captured(int file) {
  struct stat status;
  CHECK_EQ(fstat(file, &status), 0);
  char *text = calloc(status.st_size + 1, 1);
  CHECK_EQ(pread(file, text, status.st_size, 0), status.st_size);
  return text;
}

static bool holds_all(const char *line, va_list fragments) {
  for (const char *fragment; (fragment = va_arg(fragments, const char *));)
    if (!strstr(line, fragment)) return false;
  return true;
}

int count_matching_messages(const char *kind, ...) {
  if (!strstr(expected, kind)) strncat(expected, kind, sizeof expected - strlen(expected) - 1);
  char *text = read_captured(STDERR_FILENO);
  int count = 0;
  for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
    if (!starts_with(line, PREFIX) || !starts_with(line + strlen(PREFIX), kind)) continue;
    va_list fragments;
    va_start(fragments, kind);
    count += holds_all(line, fragments);
    va_end(fragments);
  }
  free(text);
  return count;
}

void check_no_unexpected_message(int captured_stderr) {
  char *text = read_captured(captured_stderr);
  for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
    char kind[64];
    bool warning = starts_with(line, PREFIX "warn[") && sscanf(line, PREFIX "%63[^:]", kind) == 1;
    if ((warning && !strstr(expected, kind)) || starts_with(line, "simgpu: fault"))
      fail_at(__FILE__, __LINE__, "unexpected on stderr: %s", line);
  }
  free(text);
}
