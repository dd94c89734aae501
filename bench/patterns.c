/* The uses of modules that slices suit worst. Each measures one side. An input is three arguments, as in
 * modules.c. */
#include "bench.h"

enum { THREADS = 32, INPUT_ARGUMENTS = 3 };

typedef struct {
  const char *path;
  void *bytes;
  name_list kernels;
  hipModule_t module;
} input;

static input first;
static double begin_ns;

static input read_input(char **arguments) {
  void *bytes = strcmp(arguments[0], "memory") == 0 ? read_file(arguments[1]).bytes : NULL;
  return (input){arguments[1], bytes, read_names(arguments[2]), NULL};
}

static void load_input(input *in) {
  CHECK_OK(in->bytes ? hipModuleLoadData(&in->module, in->bytes) : hipModuleLoad(&in->module, in->path));
}

static void begin(char **arguments) {
  first = read_input(arguments);
  start_hip();
  begin_ns = process_ns();
}

/* The unload is timed too, since the working set is saved there. */
static void end(void) {
  CHECK_OK(hipModuleUnload(first.module));
  result("ns", process_ns() - begin_ns);
}

void every_kernel(char **arguments) {
  begin(arguments);
  load_input(&first);
  for (int i = 0; i < first.kernels.count; i++) function_of(first.module, first.kernels.names[i]);
  end();
}

/* A quarter of the kernels of each: too many for slices, and few enough for a working set. */
void alternating_files(char **arguments) {
  input second = read_input(arguments + INPUT_ARGUMENTS);
  begin(arguments);
  load_input(&first);
  load_input(&second);
  for (int i = 0; i < first.kernels.count && i < second.kernels.count; i += 4) {
    function_of(first.module, first.kernels.names[i]);
    function_of(second.module, second.kernels.names[i]);
  }
  CHECK_OK(hipModuleUnload(second.module));
  end();
}

void every_device(char **arguments) {
  begin(arguments);
  for (int device = 0; hipSetDevice(device) == hipSuccess; device++) {
    load_input(&first);
    for (int i = 0; i < 8; i++) function_of(first.module, first.kernels.names[i]);
  }
  end();
}

static void look_up_own_kernel(int thread) { function_of(first.module, first.kernels.names[thread]); }

void many_threads(char **arguments) {
  begin(arguments);
  load_input(&first);
  run_threads(THREADS, look_up_own_kernel);
  end();
}

/* After the input comes the number of modules. Each is new to this process, and all its kernels are used. */
void jit(char **arguments) {
  const image code = read_file(arguments[1]);
  int *answer = memmem(code.bytes, code.size, &(int){ANSWER_A}, sizeof(int));
  begin(arguments);
  first.bytes = code.bytes;
  for (int module = atoi(arguments[INPUT_ARGUMENTS]); module > 0; module--) {
    *answer = ANSWER_A + module;
    load_input(&first);
    for (int i = 0; i < first.kernels.count; i++) function_of(first.module, first.kernels.names[i]);
  }
  end();
}
