/* Usage: random_calls SEED STEPS LOADS_FILE
 * Makes a seeded random sequence of HIP calls, and prints all that a program can observe of each.
 * It stays clear of what the shim does differently on purpose, such as calls that crash the runtime. */
#include <dlfcn.h>

#include "random_calls.h"

enum { SLOTS = 24 };

static const char *const FILES[] = {"a.hsaco", "a.hsaco", "b.hsaco", "cuid.hsaco", "partial_suffix.hsaco",
                                    "a.bundle", "b.bundle", "large.hsaco", "variable.hsaco",
                                    "variable.bundle", "local_static.hsaco", "constant_variable.hsaco",
                                    "exported_const.hsaco", "version5.hsaco", "other_arch.hsaco",
                                    /* From here on, HIP 5 would crash. */
                                    "a.v2.zstd", "a.v2.zlib", "variable.v2.zstd",
                                    /* From here on, HIP 6 would abort on a load by path. */
                                    "other_arch.bundle", "a.v3.zstd", "other_arch.v2.zstd"};
enum { FILES_FOR_HIP_5 = 15, FILES_BY_PATH = 18 };

static const char *const NAMES[] = {"answer",  "answer", "next", "next", "helper",
                                    "counter", "absent", "",     NULL};

/* A module that is large enough to be sliced, with the kernels `answer` and `kernel_1` to `kernel_599`. */
static const char SLICEABLE[] = "big_with_state.hsaco";
enum { SLICEABLE_KERNELS = 600 };
static bool uses_sliceable;

typedef struct {
  hipModule_t module;
  int device;
  bool writable; /* its `counter`, if it has one */
  bool sliceable;
} slot;

static slot slots[SLOTS];
static image images[COUNT_OF(FILES)];
static image buffer; /* every load from memory reuses it */
static unsigned file_count;
static int device_count, current_device, applied_device;
static unsigned short random_state[3];

unsigned below(unsigned bound) { return nrand48(random_state) % bound; }
bool one_in(unsigned odds) { return below(odds) == 0; }
static void *seldom_null(void *pointer) { return one_in(20) ? NULL : pointer; }

bool record(const char *call, const char *detail, hipError_t code) {
  printf(" %s(%s)=%d last=%d", call, detail ? detail : "NULL", code, hipPeekAtLastError());
  return code == hipSuccess;
}

/* Calls HIP only if it must, since any call may clear the error that the last step left. */
static void select_device(int device) {
  if (device != applied_device) CHECK_OK(hipSetDevice(device));
  applied_device = device;
}

static const char *random_name(void) { return NAMES[below(COUNT_OF(NAMES))]; }

static void load_sliceable(slot *target) {
  static image code;
  if (!code.bytes) code = read_kernel(SLICEABLE);
  select_device(current_device);
  hipModule_t module;
  if (record("LoadData", SLICEABLE, hipModuleLoadData(&module, code.bytes)))
    *target = (slot){module, current_device, true, true};
}

static void load_into(slot *target) {
  if (uses_sliceable && one_in(8)) {
    load_sliceable(target);
    return;
  }
  unsigned file = below(file_count);
  char path[4096];
  snprintf(path, sizeof path, KERNEL_PATH("%s"), FILES[file]);
  memcpy(buffer.bytes, images[file].bytes, images[file].size);
  select_device(current_device);

  hipModule_t module;
  bool loaded;
  switch (file < FILES_BY_PATH ? below(3) : 1) {
    case 0: loaded = record("Load", FILES[file], hipModuleLoad(&module, path)); break;
    case 1: loaded = record("LoadData", FILES[file], hipModuleLoadData(&module, buffer.bytes)); break;
    default:
      loaded = record("LoadDataEx", FILES[file], hipModuleLoadDataEx(&module, buffer.bytes, 0, NULL, NULL));
  }
  memset(buffer.bytes, 0xff, images[file].size);
  if (loaded)
    *target = (slot){module, current_device, strcmp(FILES[file], "exported_const.hsaco") != 0, false};
}

static void use_function(hipModule_t module, const char *name) {
  hipFunction_t function;
  if (!record("GetFunction", name, hipModuleGetFunction(seldom_null(&function), module, name))) return;
  if (one_in(20)) record("SetCacheConfig", name, hipFuncSetCacheConfig(function, hipFuncCachePreferShared));
  printf(" result=%d", run(function));
}

static void use_variable(hipModule_t module, bool writable) {
  const char *name = one_in(3) ? random_name() : "counter";
  hipDeviceptr_t address = NULL;
  size_t size = 0;
  hipDeviceptr_t *address_out = seldom_null(&address);
  size_t *size_out = seldom_null(&size);
  record("GetGlobal", name, hipModuleGetGlobal(address_out, size_out, module, name));
  printf(" size=%zu found=%d", size, address != NULL);
  if (!address || strcmp(name, "counter") != 0) return;
  printf(" value=%d", read_device_int(address));
  int value = below(1000);
  if (writable) write_device_int(address, value);
}

static void use_texture(hipModule_t module) {
  const char *name = one_in(2) ? "absent" : NULL;
  textureReference *texture;
  record("GetTexRef", name, hipModuleGetTexRef(seldom_null(&texture), module, name));
}

static void misuse(hipModule_t dead) {
  if (dlsym(RTLD_DEFAULT, "hipHALDeinit")) dead = NULL; /* HRX follows any other handle */
  switch (below(4)) {
    case 0: use_function(dead, random_name()); break;
    case 1: use_variable(dead, false); break;
    case 2: use_texture(dead); break;
    default: record("Unload", "dead", hipModuleUnload(dead));
  }
}

/* A stale handle is used at once: after another load, its address may name a new module. */
static void unload(slot *target) {
  CHECK(record("Unload", "live", hipModuleUnload(target->module)));
  while (one_in(3)) misuse(target->module);
  target->module = NULL;
}

static void make_a_bad_call(void) {
  hipModule_t module;
  switch (below(9)) {
    case 0: record("Load", "missing", hipModuleLoad(&module, "missing.hsaco")); break;
    case 1: record("Load", "no path", hipModuleLoad(&module, one_in(2) ? "" : NULL)); break;
    case 2: record("Load", "no output", hipModuleLoad(NULL, KERNEL_PATH("a.hsaco"))); break;
    case 3: record("LoadData", "no image", hipModuleLoadData(&module, NULL)); break;
    case 4: record("LoadData", "no output", hipModuleLoadData(NULL, images[0].bytes)); break;
    case 5: record("LoadData", "text", hipModuleLoadData(&module, "these bytes are no code object")); break;
    case 6: misuse(NULL); break;
    case 7: misuse((hipModule_t)&module); break;
    default: record("SetDevice", "absent", hipSetDevice(device_count));
  }
}

static void use(slot *target) {
  if (one_in(3)) {
    unload(target);
    return;
  }
  select_device(target->device);
  if (target->sliceable && !one_in(4)) {
    char name[32];
    snprintf(name, sizeof name, "kernel_%u", below(SLICEABLE_KERNELS + 50));
    use_function(target->module, one_in(10) ? "read_counter" : name);
    return;
  }
  switch (below(8)) {
    case 0: use_texture(target->module); break;
    case 1:
    case 2:
    case 3: use_variable(target->module, target->writable); break;
    default: use_function(target->module, random_name());
  }
}

static void step(void) {
  slot *target = &slots[below(SLOTS)];
  printf(" slot %td:", target - slots);
  if (one_in(8)) {
    make_a_bad_call();
  } else if (one_in(20)) {
    printf(" GetLastError=%d", hipGetLastError());
  } else if (one_in(40)) {
    current_device = below(device_count);
    printf(" device=%d", current_device);
  } else if (compiled_in_step && one_in(4)) {
    compiled_in_step();
  } else if (target->module) {
    use(target);
  } else {
    load_into(target);
  }
}

int main(int argc, char **argv) {
  CHECK_EQ(argc, 4);
  random_state[1] = atoi(argv[1]);
  uses_sliceable = getenv("WITH_SLICEABLE");
  setvbuf(stdout, NULL, _IOLBF, 0);
  if (open_early_libraries) open_early_libraries();
  file_count = hip_major() < 6 ? FILES_FOR_HIP_5 : COUNT_OF(FILES);
  for (unsigned i = 0; i < file_count; i++) images[i] = read_kernel(FILES[i]);
  buffer = new_image(read_kernel("large.hsaco").size);
  CHECK_OK(hipGetDeviceCount(&device_count));
  start_counting();

  for (int i = 0, steps = atoi(argv[2]); i < steps; i++) {
    printf("%d", i);
    step();
    putchar('\n');
  }

  int device;
  CHECK_OK(hipGetDevice(&device));
  CHECK_EQ(device, applied_device);
  if (!simulated()) return EXIT_SUCCESS;
  char loads[32];
  write_file(argv[3], loads, snprintf(loads, sizeof loads, "%llu\n", (unsigned long long)real_loads()));
  return EXIT_SUCCESS;
}
