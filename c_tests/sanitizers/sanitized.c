/* Usage: sanitized CODE_OBJECT | --with-bugs
 * Threads make the process's first module calls together, and go on to load, look up, fail and unload.
 * It opens HIP itself, so one build serves every runtime. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../kernels/answers.h"

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), _exit(1)))

enum { THREADS = 8, ROUNDS = 60, CONTENTS = 3, NOT_FOUND = 500 };

static void *hip;
static const char *path;
static char file[1 << 16];
static size_t file_size;
static pthread_barrier_t start;

/* A heap block of exactly the image's size, so that a read beyond it, or after the load, is reported. */
static char *new_copy(int answer) {
  char *copy = memcpy(malloc(file_size), file, file_size);
  memcpy(memmem(copy, file_size, &(int){ANSWER_A}, sizeof answer), &answer, sizeof answer);
  return copy;
}

static void *work(void *seed_pointer) {
  pthread_barrier_wait(&start);
  int (*load_file)(void **, const char *) = dlsym(hip, "hipModuleLoad");
  int (*load_data)(void **, const void *) = dlsym(hip, "hipModuleLoadData");
  int (*get_function)(void **, void *, const char *) = dlsym(hip, "hipModuleGetFunction");
  int (*unload)(void *) = dlsym(hip, "hipModuleUnload");
  const char *(*last_message)(void) = dlsym(RTLD_DEFAULT, "hipshim_last_message");

  for (int round = 0; round < ROUNDS; round++) {
    void *first, *second, *functions[2];
    char *copy = new_copy(rand_r(seed_pointer) % CONTENTS);
    CHECK(load_data(&first, copy) == 0 && load_data(&second, copy) == 0);
    free(copy);
    CHECK(get_function(&functions[0], first, "answer") == 0 && unload(first) == 0);
    CHECK(get_function(&functions[1], second, "answer") == 0 && functions[0] == functions[1]);
    CHECK(get_function(&functions[0], second, "absent") == NOT_FOUND);
    if (round % 16 == 0) CHECK(strstr(last_message(), "absent"));
    CHECK(unload(second) == 0);
    CHECK(load_file(&first, path) == 0 && unload(first) == 0);
  }
  return NULL;
}

static void *overwrite(void *block) { return memset(block, 1, file_size); }

static void commit_bugs(void) {
  file_size = 64;
  char *volatile block = malloc(file_size);
  pthread_t thread;
  pthread_create(&thread, NULL, overwrite, block);
  overwrite(block);
  pthread_join(thread, NULL);
  free(block);
  overwrite(block);
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  if (strcmp(argv[1], "--with-bugs") == 0) return commit_bugs(), 0;
  FILE *source = fopen(path = argv[1], "rb");
  CHECK(source && (file_size = fread(file, 1, sizeof file, source)) && fclose(source) == 0);
  CHECK((hip = dlopen("libamdhip64.so", RTLD_NOW)));
  CHECK(((int (*)(unsigned))dlsym(hip, "hipInit"))(0) == 0);

  pthread_t threads[THREADS];
  unsigned seeds[THREADS];
  pthread_barrier_init(&start, NULL, THREADS);
  for (unsigned i = 0; i < THREADS; i++) {
    seeds[i] = i;
    CHECK(pthread_create(&threads[i], NULL, work, &seeds[i]) == 0);
  }
  for (unsigned i = 0; i < THREADS; i++) CHECK(pthread_join(threads[i], NULL) == 0);
  return 0;
}
