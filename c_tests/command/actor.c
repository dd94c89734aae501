/* An ordinary HIP program that takes its steps from standard input, one on each line:
 *
 *   load NAME, plugin NAME   load a test kernel from memory, here or in a library
 *   variant N                load the Nth of many different small modules
 *   path PATH                load a file, and print the code if that fails
 *   lookup NAME, run, unload act on the newest handle
 *   bequeath                 leave the newest handle for the library's destructor to unload
 *   oldest                   make the oldest handle the newest
 *   threads N                on each of N threads, load and unload a module 100 times
 *   fork ... join            take the steps between in a child, and wait for it
 *   device N, cd DIRECTORY, abort, segfault, raise SIGNAL, _exit CODE, exit CODE
 *   exec PROGRAM             become that program, which reads its steps from the file "steps"
 *   say TEXT, await FILE     print a line; wait until the file exists
 *   count, descriptors       print the device's real loads, or how many descriptors are open */
#include <dirent.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

hipModule_t plugin_load(const void *image);
void plugin_unload_at_exit(hipModule_t module);

static hipModule_t handles[1 << 16];
static size_t held;

static void hold(hipModule_t module) {
  CHECK(module && held < COUNT_OF(handles));
  handles[held++] = module;
}

static hipModule_t newest(void) {
  CHECK(held > 0);
  return handles[held - 1];
}

static void churn(int thread) {
  image code = answering(thread % 2);
  for (int i = 0; i < 100; i++) CHECK_OK(hipModuleUnload(load(code)));
}

static int open_descriptors(void) {
  DIR *directory = opendir("/proc/self/fd");
  int count = 0;
  while (readdir(directory)) count++;
  closedir(directory);
  return count;
}

/* Returns whether this is the child. */
static bool fork_and_wait(void) {
  pid_t child = fork();
  if (child == 0) return true;
  int status;
  CHECK_EQ(waitpid(child, &status, 0), child);
  CHECK_EQ(status, 0);
  return false;
}

#define IS(name) (strcmp(step, name) == 0)

static void control(const char *step, const char *argument) {
  if (IS("say")) {
    puts(argument);
  } else if (IS("await")) {
    for (int polls = 0; access(argument, F_OK) != 0; polls++) {
      CHECK(polls < 10000);
      usleep(10000);
    }
  } else if (IS("exec")) {
    CHECK(freopen("steps", "r", stdin) && execl(argument, argument, NULL) == 0);
  } else if (IS("segfault")) {
    *(volatile int *)(uintptr_t)held = 0;
  } else if (IS("raise")) {
    raise(atoi(argument));
  } else if (IS("_exit")) {
    _exit(atoi(argument));
  } else if (IS("exit")) {
    exit(atoi(argument));
  } else {
    CHECK(IS("abort"));
    abort();
  }
}

static void take_step(const char *step, const char *argument) {
  if (IS("load")) {
    hold(load(read_kernel(argument)));
  } else if (IS("plugin")) {
    hold(plugin_load(read_kernel(argument).bytes));
  } else if (IS("variant")) {
    hold(load(answering(atoi(argument))));
  } else if (IS("path")) {
    hipModule_t module;
    hipError_t code = hipModuleLoad(&module, argument);
    code == hipSuccess ? hold(module) : (void)printf("%d\n", code);
  } else if (IS("lookup")) {
    hipFunction_t function;
    hipError_t code = hipModuleGetFunction(&function, newest(), argument);
    CHECK(code == hipSuccess || code == hipErrorNotFound);
  } else if (IS("run")) {
    CHECK_EQ(answer_of(newest()), ANSWER_A);
  } else if (IS("unload")) {
    CHECK_OK(hipModuleUnload(newest()));
    held--;
  } else if (IS("bequeath")) {
    plugin_unload_at_exit(newest());
  } else if (IS("oldest")) {
    hold(handles[0]);
    memmove(handles, handles + 1, --held * sizeof *handles);
  } else if (IS("threads")) {
    run_threads(atoi(argument), churn);
  } else if (IS("device")) {
    need_two_devices();
    CHECK_OK(hipSetDevice(atoi(argument)));
  } else if (IS("cd")) {
    CHECK_EQ(chdir(argument), 0);
  } else if (IS("count")) {
    printf("%llu\n", (unsigned long long)real_loads());
  } else if (IS("descriptors")) {
    printf("%d\n", open_descriptors());
  } else {
    control(step, argument);
  }
}

int main(void) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  char *script = NULL;
  size_t capacity = 0;
  if (getdelim(&script, &capacity, '\0', stdin) < 0) return 0;

  bool is_child = false, skipping = false;
  for (char *rest = script, *line; (line = strsep(&rest, "\n"));) {
    const char *step = strsep(&line, " ");
    if (IS("join") && is_child) break;
    if (IS("join"))
      skipping = false;
    else if (skipping || IS(""))
      continue;
    else if (IS("fork"))
      skipping = !(is_child = fork_and_wait());
    else
      take_step(step, line);
  }
  free(script);
  return 0;
}
