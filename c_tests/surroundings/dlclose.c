/* Handles and function pointers outlive a dlclose, of HIP or of the shim. */
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include "harness.h"

#define FOUND(library, function) ((__typeof__(function) *)dlsym(library, #function))

static void *open_library(const char *name) {
  void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  CHECK(library);
  return library;
}

static hipModule_t load_through(void *library) {
  hipModule_t module;
  CHECK_OK(FOUND(library, hipModuleLoad)(&module, KERNEL_PATH("a.hsaco")));
  return module;
}

static hipFunction_t look_up_through(void *library, hipModule_t module) {
  hipFunction_t function;
  CHECK_OK(FOUND(library, hipModuleGetFunction)(&function, module, "answer"));
  return function;
}

static void check_survives_reopening(const char *name) {
  void *library = open_library(name);
  hipModule_t first = load_through(library), second = load_through(library);
  hipFunction_t function = look_up_through(library, first);
  __typeof__(hipModuleUnload) *unload = FOUND(library, hipModuleUnload);
  CHECK_EQ(dlclose(library), 0);
  CHECK_OK(unload(first));

  library = open_library(name);
  CHECK(look_up_through(library, second) == function);
  CHECK(look_up_through(library, load_through(library)) == function);
  CHECK_EQ(dlclose(library), 0);
}

TEST(hip_is_closed_and_reopened) { check_survives_reopening("libamdhip64.so"); }

TEST(the_shim_is_closed_and_reopened, "LD_PRELOAD=", "no asan") {
  CHECK(!dlopen(SHIM, RTLD_NOW | RTLD_NOLOAD));
  check_survives_reopening(SHIM);
}

static void *fail_and_close_the_shim(void *unused) {
  void *shim = open_library(SHIM);
  hipFunction_t function;
  CHECK_EQ(FOUND(shim, hipModuleGetFunction)(&function, load_through(shim), "absent"), hipErrorNotFound);
  CHECK_EQ(dlclose(shim), 0);
  return unused;
}

TEST(the_shims_thread_fork_and_exit_handlers_outlive_its_closing, "LD_PRELOAD=", "no asan",
     "HIPSHIM_REPORT=stderr") {
  pthread_t thread;
  CHECK_EQ(pthread_create(&thread, NULL, fail_and_close_the_shim, NULL), 0);
  CHECK_EQ(pthread_join(thread, NULL), 0);
  pid_t child = fork();
  if (child == 0) _exit(EXIT_SUCCESS);
  CHECK_EQ(status_of(child), 0);
}
