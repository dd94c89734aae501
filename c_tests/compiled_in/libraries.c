#include "libraries.h"

#include <dlfcn.h>
#include <semaphore.h>

void *on_runtime_handle(const char *name) {
  Dl_info runtime;
  CHECK(dladdr(dlsym(RTLD_DEFAULT, "hipMalloc"), &runtime));
  return dlsym(dlopen(runtime.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
}

const char *build_name(unsigned index) {
  static const char *const NAMES[] = {"plain", "rdc", "compressed"};
  bool knows_compression = dlvsym(RTLD_DEFAULT, "hipGetFuncBySymbol", "hip_6.2");
  if (index >= COUNT_OF(NAMES) - !knows_compression) return NULL;
  return NAMES[index];
}

library open_library(const char *build) {
  char path[4096];
  snprintf(path, sizeof path, LIBRARY_DIR "/lib%s.so", build);
  void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!handle) fail_at(__FILE__, __LINE__, "%s", dlerror());
  context("%s", build);
  return (library){handle, dlsym(handle, "library"), dlsym(handle, "parsed_binaries")};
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
