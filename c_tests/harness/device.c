#include <dlfcn.h>
#include <pthread.h>

#include "harness.h"

enum { MAX_DEVICES = 16, IDLE_ANSWER = -1 };

static simgpu_counters baseline;
static hipFunction_t idle_kernels[MAX_DEVICES];

void *bare_function(const char *name) {
  void *function = dlvsym(RTLD_DEFAULT, name, "hip_4.2");
  CHECK(function);
  return function;
}

hipError_t invalid_image_error(void) {
  return hip_major() < 6 ? hipErrorInvalidKernelFile : hipErrorInvalidImage;
}

static _Atomic int miss_error = -1;

static void find_miss_error(int thread) {
  (void)thread;
  miss_error = hip_at_least(7, 14) ? hipSuccess : hipErrorNotFound;
}

hipError_t error_left_by_a_miss(void) {
  if (miss_error < 0) run_threads(1, find_miss_error); /* each thread has its own last error */
  return miss_error;
}

void check_miss_is_recorded(const char *file, int line) {
  if (error_left_by_a_miss() == hipSuccess) {
    hipError_t (*of_the_last_call)(void) = dlsym(RTLD_DEFAULT, "hipExtGetLastError");
    check_equal(of_the_last_call(), hipErrorNotFound, "hipExtGetLastError()", file, line);
  }
  check_equal(hipGetLastError(), error_left_by_a_miss(), "hipGetLastError()", file, line);
}

hipModule_t load(image code) {
  hipModule_t module;
  CHECK_OK(hipModuleLoadData(&module, code.bytes));
  return module;
}

hipModule_t load_path(const char *path) {
  hipModule_t module;
  CHECK_OK(hipModuleLoad(&module, path));
  return module;
}

hipFunction_t function_of(hipModule_t module, const char *name) {
  hipFunction_t function;
  CHECK_OK(hipModuleGetFunction(&function, module, name));
  return function;
}

hipFunction_t numbered(hipModule_t module, int number) {
  char name[32];
  snprintf(name, sizeof name, "kernel_%d", number);
  return function_of(module, name);
}

void launch(hipFunction_t function, int *device_out, hipStream_t stream) {
  void *arguments[] = {&device_out};
  CHECK_OK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL));
}

/* On HIP 5, a wait for a stream that other threads are using can return early. */
static pthread_mutex_t null_stream = PTHREAD_MUTEX_INITIALIZER;

static void copy_int(void *to, const void *from, hipMemcpyKind kind) {
  pthread_mutex_lock(&null_stream);
  CHECK_OK(hipMemcpy(to, from, sizeof(int), kind));
  pthread_mutex_unlock(&null_stream);
}

void replay(hipGraph_t graph, hipStream_t stream) {
  hipGraphExec_t executable;
  CHECK_OK(hipGraphInstantiate(&executable, graph, NULL, NULL, 0));
  CHECK_OK(hipGraphLaunch(executable, stream));
  CHECK_OK(hipStreamSynchronize(stream));
}

int read_device_int(const void *device_address) {
  int value;
  copy_int(&value, device_address, hipMemcpyDeviceToHost);
  return value;
}

void write_device_int(void *device_address, int value) {
  copy_int(device_address, &value, hipMemcpyHostToDevice);
}

int run(hipFunction_t function) {
  int *out;
  CHECK_OK(hipHostMalloc((void **)&out, sizeof *out, hipHostMallocDefault));
  *out = 0;
  pthread_mutex_lock(&null_stream);
  launch(function, out, NULL);
  CHECK_OK(hipStreamSynchronize(NULL));
  pthread_mutex_unlock(&null_stream);
  int value = *out;
  CHECK_OK(hipHostFree(out));
  return value;
}

int answer_of(hipModule_t module) { return run(function_of(module, "answer")); }

static int hip_release(void) {
  int version;
  CHECK_OK(hipRuntimeGetVersion(&version));
  return version / 100000;
}

int hip_major(void) { return hip_release() / 100; }

int hip_minor(void) { return hip_release() % 100; }

bool hip_at_least(int major, int minor) { return hip_release() >= major * 100 + minor; }

static int device_count(void) {
  int count;
  CHECK_OK(hipGetDeviceCount(&count));
  return count < MAX_DEVICES ? count : MAX_DEVICES;
}

void need_two_devices(void) {
  if (device_count() < 2) skip("needs two GPUs");
}

static simgpu_read_counters_fn counter_reader(void) {
  return (simgpu_read_counters_fn)dlsym(RTLD_DEFAULT, "simgpu_read_counters");
}

bool simulated(void) { return counter_reader() != NULL; }

static simgpu_counters read_counters(void) {
  if (!simulated()) skip("needs the simulated GPU's counters");
  simgpu_counters now;
  counter_reader()(&now);
  return now;
}

/* The idle kernels are loaded behind the shim's back, so that it neither counts nor reports them. */
static hipFunction_t load_idle_kernel(void) {
  hipModule_t module;
  hipFunction_t function;
  CHECK_OK(BARE(hipModuleLoadData)(&module, answering(IDLE_ANSWER).bytes));
  CHECK_OK(BARE(hipModuleGetFunction)(&function, module, "answer"));
  return function;
}

static void run_idle_kernels(void) {
  int current;
  CHECK_OK(hipGetDevice(&current));
  for (int device = 0; device < device_count(); device++) {
    CHECK_OK(hipSetDevice(device));
    if (!idle_kernels[device]) idle_kernels[device] = load_idle_kernel();
    CHECK_EQ(run(idle_kernels[device]), IDLE_ANSWER);
    CHECK_OK(hipDeviceSynchronize());
  }
  CHECK_OK(hipSetDevice(current));
}

void start_counting(void) {
  if (!simulated()) return;
  run_idle_kernels();
  baseline = read_counters();
}

simgpu_counters counters(void) {
  simgpu_counters now = read_counters();
  now.code_loads -= baseline.code_loads;
  now.code_live -= baseline.code_live;
  now.code_live_bytes -= baseline.code_live_bytes;
  now.device_allocs -= baseline.device_allocs;
  now.device_live_bytes -= baseline.device_live_bytes;
  now.kernels_run -= baseline.kernels_run;
  now.kernels_skipped -= baseline.kernels_skipped;
  now.faults -= baseline.faults;
  return now;
}

uint64_t real_loads(void) { return counters().code_loads; }

uint64_t live_code(void) {
  if (idle_kernels[0]) run_idle_kernels();
  return counters().code_live;
}
