/* On ROCm 7 an unload is forbidden by this thread's capture, or by any thread's global one. */
#include <pthread.h>
#include <stdlib.h>

#include "layer.h"

enum { MODE_GLOBAL = 0, MODE_RELAXED = 2 };

typedef struct capture {
  void *stream;
  pthread_t thread;
  int mode;
  bool is_ruined;
  struct capture *next;
} capture;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static capture *captures;

int hipGraphDestroy(void *graph);

bool ruin_captures(void) {
  bool any = false;
  pthread_mutex_lock(&lock);
  for (capture *open = captures; open; open = open->next)
    if (open->mode == MODE_GLOBAL ||
        (open->mode != MODE_RELAXED && pthread_equal(open->thread, pthread_self())))
      any = open->is_ruined = true;
  pthread_mutex_unlock(&lock);
  return any;
}

EXPORT int hipStreamBeginCapture(void *stream, int mode) {
  int code = OLD(hipStreamBeginCapture)(stream, mode);
  if (code != SUCCESS) return finish(code);
  capture *begun = malloc(sizeof *begun);
  pthread_mutex_lock(&lock);
  *begun = (capture){stream, pthread_self(), mode, false, captures};
  captures = begun;
  pthread_mutex_unlock(&lock);
  return finish(SUCCESS);
}

/* Returns whether it was ruined. */
static bool forget_capture(const void *stream) {
  pthread_mutex_lock(&lock);
  capture **link = &captures;
  while ((*link)->stream != stream) link = &(*link)->next;
  capture ended = **link;
  free(*link);
  *link = ended.next;
  pthread_mutex_unlock(&lock);
  return ended.is_ruined;
}

EXPORT int hipStreamEndCapture(void *stream, void **graph) {
  int code = OLD(hipStreamEndCapture)(stream, graph);
  if (code != SUCCESS || !forget_capture(stream)) return finish(code);
  hipGraphDestroy(*graph);
  *graph = NULL;
  return finish(CAPTURE_INVALIDATED);
}
