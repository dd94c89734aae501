#include "tripwire.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <unistd.h>

#include "harness.h"

enum { POLL_MICROSECONDS = 1000, MOST_POLLS = 100000 };

static struct {
  const char *_Atomic place;
  void (*action)(void);
} wires[16];
static atomic_size_t wire_count;

void trip_at(const char *place, void (*action)(void)) {
  size_t index = wire_count++;
  CHECK(index < COUNT_OF(wires));
  wires[index].action = action;
  wires[index].place = place;
}

void cross(const char *place) {
  for (size_t i = 0, armed_so_far = wire_count; i < armed_so_far; i++) {
    const char *armed = wires[i].place;
    if (armed && strcmp(armed, place) == 0 && atomic_exchange(&wires[i].place, NULL)) wires[i].action();
  }
}

void raise_flag(flag *which) { __atomic_store_n(&which->is_raised, 1, __ATOMIC_RELEASE); }

void await_flag(flag *which) {
  for (int polls = 0; !__atomic_load_n(&which->is_raised, __ATOMIC_ACQUIRE); polls++) {
    CHECK(polls < MOST_POLLS);
    usleep(POLL_MICROSECONDS);
  }
}

static bool is_asleep(int thread) {
  char path[64], state;
  snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
  FILE *file = fopen(path, "r");
  CHECK(file);
  CHECK_EQ(fscanf(file, "%*d (%*[^)]) %c", &state), 1);
  fclose(file);
  return state == 'S';
}

void await_sleep(int thread) {
  for (int polls = 0; !is_asleep(thread); polls++) {
    CHECK(polls < MOST_POLLS);
    usleep(POLL_MICROSECONDS);
  }
}

/* HIP's functions are found at startup, since a lookup would take the loader's lock in mid-test. */
#define WIRED(name, parameters, arguments)                                                                   \
  static __typeof__(name) *next_##name;                                                                      \
  __attribute__((constructor)) static void find_##name(void) { next_##name = dlsym(RTLD_NEXT, #name); }      \
  hipError_t name parameters {                                                                               \
    cross(#name);                                                                                            \
    hipError_t result = next_##name arguments;                                                               \
    cross("after " #name);                                                                                   \
    return result;                                                                                           \
  }

WIRED(hipModuleLoad, (hipModule_t * module, const char *path), (module, path))
WIRED(hipModuleLoadData, (hipModule_t * module, const void *code), (module, code))
WIRED(hipModuleUnload, (hipModule_t module), (module))
WIRED(hipModuleGetFunction, (hipFunction_t * out, hipModule_t module, const char *name), (out, module, name))
WIRED(hipStreamBeginCapture, (hipStream_t stream, hipStreamCaptureMode mode), (stream, mode))
WIRED(hipModuleLaunchKernel,
      (hipFunction_t function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
       unsigned shared, hipStream_t stream, void **arguments, void **extra),
      (function, gx, gy, gz, bx, by, bz, shared, stream, arguments, extra))
