/* A child has the shim's locks and waits as they were, but not the threads that would end them. */
#include <stdatomic.h>

#include "common.h"

enum { FORKS = 100, HANG_SECONDS = 60 };

static image code;
static hipModule_t held, for_the_child;
static hipshim_rotation *rotation, *idle_rotation;
static atomic_bool is_over;

static void in_a_child(void (*body)(void)) {
  alarm(HANG_SECONDS);
  pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) {
    alarm(HANG_SECONDS / 2);
    body();
    _exit(EXIT_SUCCESS);
  }
  CHECK_EQ(status_of(child), 0);
  alarm(0);
}

/* HIP's own locks do not survive a fork, so both sides keep to calls that the shim answers itself. */
static void *use_the_table(void *unused) {
  while (!is_over) {
    hipModule_t module = load(code);
    function_of(module, "answer");
    CHECK_OK(hipModuleUnload(module));
  }
  return unused;
}

static void *use_the_rotation(void *unused) {
  hipshim_rotation_stats stats = {.struct_size = sizeof stats};
  while (!is_over) CHECK_OK(hipshim_rotation_get_stats(rotation, &stats));
  return unused;
}

static void use_everything(void) {
  CHECK(function_of(for_the_child, "answer") == function_of(held, "answer"));
  CHECK_OK(hipModuleUnload(for_the_child));
  CHECK_EQ(stats_now().unloads, 1);

  hipshim_rotation_stats stats = {.struct_size = sizeof stats};
  hipError_t outcome = hipshim_rotation_get_stats(rotation, &stats);
  CHECK(outcome == hipSuccess || outcome == hipErrorInvalidHandle); /* lost, if it was in use */
  CHECK_OK(hipshim_rotation_destroy(idle_rotation));
  CHECK_OK(hipshim_rotation_create(&rotation, 2));
  CHECK_OK(hipshim_rotation_destroy(rotation));
}

static void fork_among_busy_threads(void) {
  code = read_kernel("a.hsaco");
  held = load(code);
  for_the_child = load(code);
  function_of(held, "answer");
  CHECK_OK(hipshim_rotation_create(&rotation, 2));
  CHECK_OK(hipshim_rotation_create(&idle_rotation, 2));
  pthread_t threads[] = {start_thread(use_the_table), start_thread(use_the_table),
                         start_thread(use_the_rotation)};
  for (int i = 0; i < FORKS; i++) in_a_child(use_everything);
  is_over = true;
  for (size_t i = 0; i < COUNT_OF(threads); i++) join_thread(threads[i]);
  CHECK_EQ(answer_of(for_the_child), ANSWER_A);
  CHECK_OK(hipshim_rotation_destroy(rotation));
}

/* HIP 5 takes a lock in every call, even hipGetDevice. */
TEST(fork_while_other_threads_are_in_the_shim, "hip 6+") { fork_among_busy_threads(); }

TEST(fork_while_other_threads_are_recorded, "hip 6+", "HIPSHIM_REPORT=/dev/null", "HIPSHIM_TRACE=/dev/null") {
  fork_among_busy_threads();
}

static flag leader_is_inside, child_is_done;

static void wait_for_the_child(void) {
  raise_flag(&leader_is_inside);
  await_flag(&child_is_done);
}

static void *lead(void *unused) {
  (void)unused;
  return load(code);
}

static void load_the_same_bytes(void) { CHECK_EQ(sharing_of(load(code)), HIPSHIM_SHARING_YES); }

TEST(a_child_waits_for_no_load_of_its_parent) {
  if (!simulated()) skip("a real GPU cannot be used after a fork");
  code = read_kernel("a.hsaco");
  trip_at("hipModuleLoadData", wait_for_the_child);
  pthread_t leader = start_thread(lead);
  await_flag(&leader_is_inside);
  in_a_child(load_the_same_bytes);
  raise_flag(&child_is_done);
  CHECK_EQ(answer_of(join_thread(leader)), ANSWER_A);
}

static int handler_runs;

static void look_up_in_handler(void) {
  function_of(held, "answer");
  handler_runs++;
}

static void check_two_handlers_ran(void) { CHECK_EQ(handler_runs, 2); }

/* Handlers that were registered first run inside those of the shim. */
TEST(the_programs_own_fork_handlers_may_call_hip) {
  CHECK_EQ(pthread_atfork(look_up_in_handler, look_up_in_handler, look_up_in_handler), 0);
  held = load(read_kernel("a.hsaco"));
  in_a_child(check_two_handlers_ran);
  check_two_handlers_ran();
  CHECK_EQ(answer_of(held), ANSWER_A);
}

static void unload_for_real(void) {
  CHECK_OK(hipModuleUnload(load(code)));
  CHECK_EQ(stats_now().pinned_modules, 0);
}

TEST(a_child_inherits_no_capture) {
  if (!simulated()) skip("a real GPU cannot be used after a fork");
  code = read_kernel("a.hsaco");
  hipStream_t stream;
  CHECK_OK(hipStreamCreate(&stream));
  CHECK_OK(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
  in_a_child(unload_for_real);
}
