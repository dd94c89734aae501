/* The heap stays flat however long a program goes on. AddressSanitizer would replace the heap that is
 * counted. */
#include <malloc.h>

#include "common.h"

enum { MILLION = 1000000, WARM_UP = 1500, SLACK_BYTES = 64 << 10 };

static image code;
static int *answer_in_code;

static long long heap_bytes(void) {
  struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

static void check_flat(int cycles, void (*cycle)(int index)) {
  for (int i = 0; i < WARM_UP; i++) cycle(i);
  long long before = heap_bytes();
  CHECK(before > 0);
  for (int i = 0; i < cycles; i++) cycle(WARM_UP + i);
  long long growth = heap_bytes() - before;
  context("the heap grew by %lld bytes", growth);
  CHECK(growth < SLACK_BYTES);
}

static void miss(hipModule_t module, int index) {
  char name[32];
  hipFunction_t function;
  snprintf(name, sizeof name, "absent_%d", index);
  CHECK_EQ(hipModuleGetFunction(&function, module, name), hipErrorNotFound);
}

static void load_look_up_and_unload(int index) {
  hipModule_t module = load(code);
  function_of(module, "answer");
  miss(module, index);
  CHECK_OK(hipModuleUnload(module));
}

TEST(a_million_handles_are_loaded_and_unloaded, "no asan") {
  code = read_kernel("a.hsaco");
  load(code);
  check_flat(MILLION, load_look_up_and_unload);
  CHECK_EQ(stats_now().real_loads, 1);
}

TEST(kept_code_is_revived_again_and_again, "HIPSHIM_KEEP=1M", "no asan") {
  code = read_kernel("a.hsaco");
  check_flat(MILLION / 10, load_look_up_and_unload);
  CHECK_EQ(stats_now().real_loads, 1);
}

static void load_new_code_and_unload(int index) {
  memcpy(answer_in_code, &index, sizeof index);
  hipModule_t module = load(code);
  miss(module, index);
  CHECK_OK(hipModuleUnload(module));
}

TEST(memory_stays_flat_as_new_lazy_modules_come_and_go, "HIPSHIM_LAZY=on", "no asan") {
  code = read_kernel("a.hsaco");
  answer_in_code = memmem(code.bytes, code.size, &(int){ANSWER_A}, sizeof(int));
  check_flat(MILLION / 10, load_new_code_and_unload);
  CHECK_EQ(stats_now().shared_loads + stats_now().real_loads, 0);
}

static void *cycle_once(void *unused) {
  load_look_up_and_unload(0);
  CHECK(strstr(hipshim_last_message(), "absent_0"));
  return unused;
}

static void cycle_on_a_new_thread(int index) {
  (void)index;
  join_thread(start_thread(cycle_once));
}

/* HIP 5 keeps a record of every thread that it has seen. */
TEST(threads_take_their_records_with_them, "hip 6+", "no asan") {
  code = read_kernel("a.hsaco");
  load(code);
  check_flat(1000, cycle_on_a_new_thread);
}
