/* A warning that cannot be written must not stop, kill or change the program. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>

#include "common.h"

enum { CLOSED = -1 };

static void warn_once(void) {
  hipModule_t module = load_path(KERNEL_PATH("a.hsaco"));
  CHECK_OK(hipModuleUnload(module));
  CHECK_EQ(hipModuleUnload(module), hipErrorNotFound);
  CHECK_EQ(hipGetLastError(), hipErrorNotFound);
}

static bool has_signal(int (*read_set)(sigset_t *), int number) {
  sigset_t set;
  CHECK_EQ(read_set(&set), 0);
  return sigismember(&set, number);
}

static int blocked_signals(sigset_t *set) { return pthread_sigmask(SIG_BLOCK, NULL, set); }

static void warn_into(int descriptor) {
  hipModule_t held = load_path(KERNEL_PATH("a.hsaco"));
  CHECK(signal(SIGPIPE, SIG_DFL) != SIG_ERR && signal(SIGXFSZ, SIG_DFL) != SIG_ERR);
  int original = dup(STDERR_FILENO);
  CHECK(descriptor == CLOSED ? close(STDERR_FILENO) == 0 : dup2(descriptor, STDERR_FILENO) >= 0);
  int flags = fcntl(STDERR_FILENO, F_GETFL);
  warn_once();
  CHECK_EQ(fcntl(STDERR_FILENO, F_GETFL), flags);
  CHECK_EQ(answer_of(held), ANSWER_A);
  CHECK_EQ(dup2(original, STDERR_FILENO), STDERR_FILENO);
}

static void check_recovers(void) {
  CHECK(!has_signal(blocked_signals, SIGPIPE) && !has_signal(blocked_signals, SIGXFSZ));
  CHECK_EQ(count_messages("warn[double-unload]"), 0);
  warn_once();
  CHECK_EQ(count_messages("warn[double-unload]"), 1);
}

static int pipe_with_no_reader(void) {
  int ends[2];
  CHECK_EQ(pipe(ends), 0);
  close(ends[0]);
  return ends[1];
}

TEST(a_warning_survives_a_closed_stderr) {
  warn_into(CLOSED);
  check_recovers();
}

TEST(a_warning_survives_a_pipe_with_no_reader) {
  warn_into(pipe_with_no_reader());
  check_recovers();
}

TEST(a_warning_does_not_hang_on_a_full_pipe) {
  int ends[2];
  CHECK_EQ(pipe(ends), 0);
  int capacity = fcntl(ends[1], F_GETPIPE_SZ);
  CHECK_EQ(write(ends[1], new_image(capacity).bytes, capacity), capacity);
  warn_into(ends[1]);
  check_recovers();
}

TEST(a_warning_survives_a_full_disk) {
  int full = open("/dev/full", O_WRONLY);
  CHECK(full >= 0);
  warn_into(full);
  check_recovers();
}

TEST(a_warning_survives_a_file_at_its_size_limit) {
  enum { LIMIT = 64 << 20 };
  int file = open("stderr", O_WRONLY | O_CREAT | O_APPEND, 0600);
  CHECK_EQ(ftruncate(file, LIMIT), 0);
  CHECK_EQ(setrlimit(RLIMIT_FSIZE, &(struct rlimit){LIMIT, LIMIT}), 0);
  warn_into(file);
  check_recovers();
}

TEST(a_sigpipe_that_the_program_has_pending_stays_pending) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGPIPE);
  CHECK_EQ(pthread_sigmask(SIG_BLOCK, &set, NULL), 0);
  warn_into(pipe_with_no_reader());
  CHECK(!has_signal(sigpending, SIGPIPE));
  raise(SIGPIPE);
  warn_into(pipe_with_no_reader());
  CHECK(has_signal(sigpending, SIGPIPE) && has_signal(blocked_signals, SIGPIPE));
}
