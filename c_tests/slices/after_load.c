/* A bare lookup needs nothing from the process, so a late load must not either. */
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include "huge.h"

static hipModule_t module;

TEST(lookups_need_no_descriptor, "passes bare", "no asan") {
  run(function_of(load(read_kernel("a.hsaco")), "answer"));
  module = load_huge();
  CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}), 0);
  int last = -1;
  for (int next; (next = open("/dev/null", O_RDONLY)) >= 0;) last = next;
  run_kernels(module, 1, KERNELS - 1);
  close(last);
}

TEST(lookups_need_not_write, "passes bare") {
  run(function_of(load(read_kernel("a.hsaco")), "answer"));
  module = load_huge();
  CHECK_EQ(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}), 0);
  run_kernels(module, 1, KERNELS - 1);
}

static void *look_up_all(void *unused) {
  for (int number = 2; number < KERNELS; number++) {
    char name[32];
    snprintf(name, sizeof name, "kernel_%d", number);
    (void)hipModuleGetFunction(&(hipFunction_t){0}, module, name);
  }
  return unused;
}

static _Atomic bool has_begun;

static void *begin_and_look_up(void *unused) {
  has_begun = true;
  return look_up_all(unused);
}

TEST(main_may_return_while_a_thread_looks_kernels_up, "hip 6+", "no asan") {
  for (int round = 0; round < 3; round++) {
    pid_t child = fork();
    if (child == 0) {
      setenv("HIPSHIM_CACHE", (char[]){'c', '0' + round, 0}, true);
      /* With the symbols cached, the thread's first lookup decompresses the module, which outlasts the delay.
       */
      run(function_of(load(read_kernel("a.hsaco")), "answer"));
      CHECK_OK(hipModuleUnload(load_huge()));
      module = load_huge();
      CHECK_EQ(pthread_create(&(pthread_t){0}, NULL, begin_and_look_up, NULL), 0);
      while (!has_begun) usleep(100);
      usleep(500);
      exit(0);
    }
    CHECK_EQ(status_of(child), 0);
  }
}

static void run_a_kernel(int thread) { CHECK_EQ(run(numbered(module, 1 + thread)), 1 + thread); }
static void finish_on_a_worker(void) { run_threads(1, run_a_kernel); }

TEST(an_exit_handler_may_wait_for_a_thread_that_looks_a_kernel_up, "passes bare", "hip 6+", "no asan") {
  run(function_of(load(read_kernel("a.hsaco")), "answer"));
  CHECK_EQ(atexit(finish_on_a_worker), 0);
  module = load_huge();
}

static void *load_and_look_up(void *unused) {
  hipModule_t small = load_path(KERNEL_PATH("many.hsaco"));
  numbered(small, 1);
  module = load_path(KERNEL_PATH("huge.hsaco"));
  return look_up_all(unused);
}

static void *do_nothing(void *unused) { return unused; }

static bool run_on_stack(size_t bytes, void *(*body)(void *)) {
  pthread_t thread;
  pthread_attr_t attributes;
  CHECK(pthread_attr_init(&attributes) == 0 && pthread_attr_setstacksize(&attributes, bytes) == 0);
  return pthread_create(&thread, &attributes, body, NULL) == 0 && pthread_join(thread, NULL) == 0;
}

static void use_a_small_stack(void) {
  run(function_of(load(read_kernel("a.hsaco")), "answer"));
  /* Thread-local variables take their room from the stack, and some runtimes have many. */
  size_t bytes = PTHREAD_STACK_MIN;
  while (!run_on_stack(bytes, do_nothing)) bytes += 4096;
  CHECK(run_on_stack(bytes == (size_t)PTHREAD_STACK_MIN ? bytes : bytes + (12 << 10), load_and_look_up));
  run_kernels(module, 1, 20);
}

TEST(the_smallest_stack_will_do, "passes bare", "hip 7+", "no asan") { use_a_small_stack(); }
TEST(the_smallest_stack_will_do_under_kernels, "hip 7+", "no asan", "HIPSHIM_LAZY=kernels") {
  use_a_small_stack();
}

/* The module's code for this GPU has 12 MB, and the bundle 36 MB. */
static long megabytes(const char *field) {
  image status = new_image(1 << 14);
  int file = open("/proc/self/status", O_RDONLY);
  CHECK(read(file, status.bytes, status.size - 1) > 0 && close(file) == 0);
  return atol(strstr((char *)status.bytes, field) + strlen(field)) >> 10;
}

TEST(devices_share_one_copy_of_the_code_for_their_target, "SIMGPU_DEVICES=8", "no asan") {
  start_counting();
  const long before = megabytes("RssAnon:");
  for (int device = 0; device < 8; device++) {
    CHECK_OK(hipSetDevice(device));
    numbered(load_path(KERNEL_PATH("huge.bundle")), 1);
  }
  CHECK(megabytes("RssAnon:") - before < 20);
}

static void look_up_own_kernel(int thread) { numbered(module, 1 + thread % MOST_SLICES); }

TEST(threads_share_one_decompression, "hip 6+", "no asan") {
  start_counting();
  CHECK_OK(hipModuleUnload(load_huge())); /* the symbols are cached from here on */
  module = load_huge();
  const long peak = megabytes("VmHWM:");
  run_threads(32, look_up_own_kernel);
  CHECK(megabytes("VmHWM:") - peak < 12);
}
