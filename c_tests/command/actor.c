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
 *   device N, cd FOLDER, abort
 *   count, descriptors       print the device's real loads, or how many descriptors are open */
#include <dirent.h>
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
  DIR *folder = opendir("/proc/self/fd");
  int count = 0;
  while (readdir(folder)) count++;
  closedir(folder);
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

static void take_step(const char *step, const char *argument) {
#define IS(name) (strcmp(step, name) == 0)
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
    CHECK(IS("abort"));
    abort();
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
