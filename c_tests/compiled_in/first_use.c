/* Kernels and variables work at their first use, whether or not their fat binary was held back. */
#include <dlfcn.h>
#include <unistd.h>

#include "libraries.h"

TEST(a_variable_can_be_the_first_thing_that_hip_is_asked_for, "passes bare") {
  size_t size;
  CHECK_OK(hipGetSymbolSize(&size, open_library("plain").symbols->counter));
  CHECK_EQ(size, sizeof(int));
}

/* Each function must do the same to a fresh library as to one that is in use. */
static void use_every_function_first(void *(*find)(const char *name), const char *build) {
  const compiled_library *other = open_library("rdc").symbols;
  int *out = new_output();
  for (const symbol_use *use = USES; use < USES + USE_COUNT; use++) {
    if (!on_runtime_handle(use->function)) continue;
    library fresh = open_library(build);
    context("%s", use->function);
    const void *symbol = use->takes_variable ? fresh.symbols->counter : fresh.symbols->answer;
    int codes[2], results[2];
    for (int is_warm = 0; is_warm < 2; is_warm++) {
      if (is_packed(build) && !is_by_kernel()) CHECK_EQ(fresh.parsed(), is_warm);
      *out = 0;
      codes[is_warm] =
          use->call(find(use->function), symbol, use->takes_variable ? other->counter : other->second, out);
      (void)hipGetLastError();
      CHECK_OK(hipDeviceSynchronize());
      results[is_warm] = *out;
      if (is_packed(build) && !is_by_kernel()) CHECK_EQ(fresh.parsed(), 1);
      CHECK_EQ(run_kernel(fresh.symbols->answer), ANSWER_A);
    }
    CHECK_EQ(codes[0], codes[1]);
    CHECK_EQ(results[0], results[1]);
    bool needs_another_gpu = strstr(use->function, "Cooperative") || strstr(use->function, "Cluster");
    CHECK(codes[0] ? hip_major() == 5 || needs_another_gpu : results[0]);
    close_library(fresh);
  }
}

static void *in_global_scope(const char *name) { return dlsym(RTLD_DEFAULT, name); }

static void *by_proc_address(const char *name) {
  hipError_t (*resolve)(const char *, void **, int, uint64_t, int *) = on_runtime_handle("hipGetProcAddress");
  void *function;
  CHECK_OK(resolve(name, &function, 600, 0, NULL));
  return function;
}

TEST(every_function_can_make_the_first_use) {
  FOR_EACH_BUILD(build) if (strcmp(build, "rdc") != 0) use_every_function_first(in_global_scope, build);
}
TEST(every_function_can_be_found_by_dlsym, "hip 6+") {
  use_every_function_first(on_runtime_handle, "compressed");
}
TEST(every_function_can_be_found_by_hip, "hip 6+") {
  use_every_function_first(by_proc_address, "compressed");
}

void __hipRegisterFunction(void **handle, const void *address, const char *, const char *name, unsigned,
                           void *, void *, void *, void *, void *);

/* The loader gives a template's kernel one address in all the libraries that have it. */
static library open_sharing(const char *build, const void *address) {
  library opened = open_library(build);
  void **(*first_handle)(void) = dlsym(opened.handle, "first_handle");
  const char *name = "_Z6answerPi";
  __hipRegisterFunction(first_handle(), address, name, name, -1, NULL, NULL, NULL, NULL, NULL);
  return opened;
}

static void reopen_a_shared_kernel(const char *build) {
  static const char shared;
  library first = open_sharing(build, &shared);
  open_sharing("rdc", &shared);
  start_hip();
  close_library(first);
  open_sharing(build, &shared);
  CHECK_EQ(run_kernel(&shared), ANSWER_A);
}

TEST(a_shared_kernel_runs_after_its_first_library_is_reopened, "passes bare") {
  reopen_a_shared_kernel("plain");
}

TEST(a_shared_kernel_runs_after_its_held_back_library_is_reopened, "hip 6+", "passes bare") {
  start_hip();
  reopen_a_shared_kernel("compressed");
}

TEST(a_reopened_library_starts_afresh, "passes bare") {
  FOR_EACH_BUILD(build) {
    for (int round = 0; round < 4; round++) {
      library opened = open_library(build);
      for (int launches = 0; launches < round % 3; launches++)
        CHECK_EQ(run_kernel(opened.symbols->next), COUNTER_START + launches);
      close_library(opened);
    }
  }
}

TEST(closing_a_library_frees_its_code, "passes bare") {
  start_counting();
  FOR_EACH_BUILD(build) {
    library opened = open_library(build);
    CHECK_EQ(run_kernel(opened.symbols->answer), ANSWER_A);
    CHECK_EQ(live_code(), 1);
    close_library(opened);
    CHECK_EQ(live_code(), 0);
  }
}

TEST(a_kernel_in_two_binaries_comes_from_the_first, "passes bare") {
  start_hip();
  FOR_EACH_BUILD(build) {
    const compiled_library *symbols = open_library(build).symbols;
    CHECK_EQ(run_kernel(symbols->second), ANSWER_B);
    CHECK_EQ(run_kernel(symbols->shared), 1);
  }
}

TEST(kernels_of_one_name_in_two_binaries_each_run_their_own_code, "passes bare") {
  FOR_EACH_BUILD(build) {
    const compiled_library *symbols = open_library(build).symbols;
    for (int file = 0; file < 2; file++) CHECK_EQ(run_kernel(symbols->namesakes[file]()), file + 1);
  }
}

TEST(each_device_has_its_own_variables, "passes bare") {
  need_two_devices();
  FOR_EACH_BUILD(build) {
    const compiled_library *symbols = open_library(build).symbols;
    for (int step = 0; step < 4; step++) {
      CHECK_OK(hipSetDevice(step % 2));
      CHECK_EQ(run_kernel(symbols->next), COUNTER_START + step / 2);
    }
  }
}

static const compiled_library *contended[MOST_BUILDS];
static int contended_count;

static void use_all(int thread) {
  for (int i = 0; i < contended_count * 2; i++) {
    int turn = i + thread / 2;
    const compiled_library *symbols = contended[turn / 2 % contended_count];
    CHECK_EQ(run_kernel(turn % 2 ? symbols->second : symbols->answer), turn % 2 ? ANSWER_B : ANSWER_A);
  }
}

TEST(many_threads_make_the_first_use_at_once, "GPU_MAX_HW_QUEUES=32") {
  start_counting();
  FOR_EACH_BUILD(build) contended[contended_count++] = open_library(build).symbols;
  run_threads(8, use_all);
  CHECK_EQ(real_loads(), contended_count * 2 - !is_by_kernel()); /* "rdc" is one binary */
}

TEST(the_first_use_can_be_captured, "passes bare") {
  int *out = new_output();
  hipStream_t stream;
  CHECK_OK(hipStreamCreate(&stream));
  FOR_EACH_BUILD(build) {
    library opened = open_library(build);
    hipGraph_t graph;
    *out = 0;
    CHECK_OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    opened.symbols->launch(out, stream);
    CHECK_OK(hipGetLastError());
    CHECK_OK(hipStreamEndCapture(stream, &graph));
    CHECK_EQ(*out, 0);
    replay(graph, stream);
    CHECK_EQ(*out, FILLED);
  }
}

static int last_result;
void ran_outside_main(int result) { last_result = result; }

TEST(a_constructor_and_an_exit_handler_can_make_the_first_use, "hip 6+", "passes bare") {
  start_hip();
  library opened = open_library("outside_main");
  CHECK_EQ(last_result, ANSWER_A);
  close_library(opened);
  CHECK_EQ(last_result, ANSWER_B);
}

TEST(a_forked_child_can_make_the_first_use, "passes bare") {
  library opened = open_library("plain");
  pid_t child = fork();
  if (child == 0)
    _exit(run_kernel(opened.symbols->answer) != ANSWER_A ||
          run_kernel(open_library("rdc").symbols->second) != ANSWER_B);
  CHECK_EQ(status_of(child), 0);
  CHECK_EQ(run_kernel(opened.symbols->answer), ANSWER_A);
}

TEST(a_function_of_a_module_is_forwarded, "hip 7+", "passes bare") {
  open_library("plain");
  hipFunction_t function = function_of(load(read_kernel("b.hsaco")), "answer");
  for (int round = 0; round < 2; round++) CHECK_EQ(run_kernel(function), ANSWER_B);
}

TEST(a_managed_variable_works_at_once, "hip 6+", "passes bare") {
  start_hip();
  library opened = open_library("managed");
  int (*read_managed)(void) = dlsym(opened.handle, "read_managed");
  CHECK_EQ(read_managed(), COUNTER_START);
  CHECK_EQ(run_kernel(opened.symbols->second), ANSWER_B);
  CHECK_EQ(run_kernel(opened.symbols->next), COUNTER_START);
  CHECK_EQ(read_managed(), COUNTER_START);
}
