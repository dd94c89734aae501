#include <pthread.h>
#include <stdarg.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

enum { EXIT_SKIPPED = 77 };

static _Thread_local char where[256];

void context(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(where, sizeof where, format, arguments);
  va_end(arguments);
}

/* Runs no exit handlers: other threads may still be inside HIP. */
__attribute__((noreturn)) static void leave(int status) {
  fflush(stdout);
  _exit(status);
}

void fail_at(const char *file, int line, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  printf("%s:%d: failed: ", file, line);
  vprintf(format, arguments);
  va_end(arguments);
  printf(*where ? " (%s)\n" : "\n", where);
  leave(EXIT_FAILURE);
}

void skip(const char *reason) {
  printf("skipped: %s\n", reason);
  leave(EXIT_SKIPPED);
}

void check_equal(long long actual, long long expected, const char *what, const char *file, int line) {
  if (actual != expected) fail_at(file, line, "%s is %lld, not %lld", what, actual, expected);
}

typedef struct {
  pthread_t id;
  pthread_barrier_t *start;
  void (*body)(int);
  int index;
} worker;

static void *work(void *argument) {
  worker *self = argument;
  pthread_barrier_wait(self->start);
  self->body(self->index);
  return NULL;
}

void run_threads(int count, void (*body)(int index)) {
  pthread_barrier_t start;
  pthread_barrier_init(&start, NULL, count);
  worker workers[count];
  for (int i = 0; i < count; i++) {
    workers[i] = (worker){.start = &start, .body = body, .index = i};
    CHECK_EQ(pthread_create(&workers[i].id, NULL, work, &workers[i]), 0);
  }
  for (int i = 0; i < count; i++) CHECK_EQ(pthread_join(workers[i].id, NULL), 0);
  pthread_barrier_destroy(&start);
}

int status_of(pid_t child) {
  int status;
  CHECK_EQ(waitpid(child, &status, 0), child);
  return status;
}
