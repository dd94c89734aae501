#include "libraries.h"

#include <dlfcn.h>
#include <semaphore.h>
#include <unistd.h>

void *on_runtime_handle(const char *name) {
  Dl_info runtime;
  CHECK(dladdr(dlsym(RTLD_DEFAULT, "hipMalloc"), &runtime));
  return dlsym(dlopen(runtime.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
}

void *past_the_shim(const char *name) {
  /* The shim does not look at lookups of dlvsym itself. */
  void *(*glibcs_dlvsym)(void *, const char *, const char *) =
      dlsym(dlopen("libc.so.6", RTLD_LAZY), "dlvsym");
  return glibcs_dlvsym(RTLD_DEFAULT, name, "hip_4.2");
}

const char *build_name(unsigned index) {
  static const char *const NAMES[MOST_BUILDS] = {"plain", "rdc", "compressed", "kpack"};
  static const char *const FIRST_FUNCTIONS[MOST_BUILDS] = {
      "hipInit", "hipInit", "hipStreamBeginCaptureToGraph", "hipLibraryGetGlobal"};
  return index < MOST_BUILDS && dlsym(RTLD_DEFAULT, FIRST_FUNCTIONS[index]) ? NAMES[index] : NULL;
}

bool is_packed(const char *build) { return !strcmp(build, "compressed") || !strcmp(build, "kpack"); }

bool is_by_kernel(void) {
  const char *mode = getenv("HIPSHIM_LAZY");
  return mode && !strcmp(mode, "kernels") && getenv("LD_PRELOAD") && hip_major() > 5;
}

void start_hip(void) { CHECK_OK(hipFree(NULL)); }

static library open_path(const char *path) {
  void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!handle) fail_at(__FILE__, __LINE__, "%s", dlerror());
  return (library){handle, dlsym(handle, "library"), dlsym(handle, "parsed_binaries")};
}

library open_library(const char *build) {
  char path[4096];
  snprintf(path, sizeof path, LIBRARY_DIR "/lib%s.so", build);
  context("%s", build);
  return open_path(path);
}

library open_copy(const char *build, int number) {
  char path[4096];
  snprintf(path, sizeof path, LIBRARY_DIR "/lib%s.so", build);
  image bytes = read_file(path);
  snprintf(path, sizeof path, "./lib%s%d.so", build, number);
  write_file(path, bytes.bytes, bytes.size);
  if (!strcmp(build, "kpack"))
    CHECK_EQ(symlink(LIBRARY_DIR "/library_" THIS_ARCH ".kpack", "library_" THIS_ARCH ".kpack"), 0);
  return open_path(path);
}

static void post(hipStream_t stream, hipError_t status, void *semaphore) {
  (void)stream;
  (void)status;
  sem_post(semaphore);
}

/* HIP 6's signal handler takes the loader's lock the first time that it runs, and an unregistration inside
 * dlclose waits for that handler. So it must have run before, with or without the shim. */
static void run_signal_handler_once(void) {
  static sem_t has_run;
  static bool is_done;
  if (is_done || !simulated() || counters().kernels_run == 0) return;
  is_done = true;
  hipStream_t stream;
  CHECK_EQ(sem_init(&has_run, 0, 0), 0);
  CHECK_OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  CHECK_OK(hipStreamAddCallback(stream, post, &has_run, 0));
  CHECK_EQ(sem_wait(&has_run), 0);
  CHECK_OK(hipStreamDestroy(stream));
}

void close_library(library opened) {
  run_signal_handler_once();
  Dl_info owner;
  CHECK_EQ(dlclose(opened.handle), 0);
  CHECK(!dladdr(opened.symbols, &owner));
}

int *new_output(void) {
  int *out;
  CHECK_OK(hipHostMalloc((void **)&out, sizeof *out, hipHostMallocDefault));
  *out = 0;
  return out;
}

hipError_t launch_kernel(const void *kernel, int *out, hipStream_t stream) {
  return hipLaunchKernel(kernel, (dim3){1, 1, 1}, (dim3){1, 1, 1}, (void *[]){&out}, 0, stream);
}

int run_kernel(const void *kernel) {
  int *out = new_output();
  hipStream_t stream;
  CHECK_OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  CHECK_OK(launch_kernel(kernel, out, stream));
  CHECK_OK(hipStreamSynchronize(stream));
  CHECK_OK(hipStreamDestroy(stream));
  return *out;
}

void check_runs(library opened) {
  CHECK_EQ(run_kernel(opened.symbols->answer), ANSWER_A);
  CHECK_EQ(run_kernel(opened.symbols->next), COUNTER_START);
  CHECK_EQ(run_kernel(opened.symbols->second), ANSWER_B);
}
