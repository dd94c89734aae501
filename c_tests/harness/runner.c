/* main() for a program of TEST() cases: PROGRAM CASE [--expect-crash].
 * The case runs in a child, so that its stderr and its directory outlive a crash. */
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

static struct {
  const char *name;
  void (*body)(void);
} cases[256];
static size_t case_count;

void register_case(const char *name, void (*body)(void)) {
  CHECK(case_count < COUNT_OF(cases));
  cases[case_count].name = name;
  cases[case_count++].body = body;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *position) {
  (void)status;
  (void)kind;
  (void)position;
  return remove(path);
}

static void print_captured(int file) {
  char chunk[4096];
  ssize_t length;
  for (off_t offset = 0; (length = pread(file, chunk, sizeof chunk, offset)) > 0; offset += length)
    fwrite(chunk, 1, length, stdout);
}

/* Returns the wait status of the child that ran `body`. */
static int run_isolated(void (*body)(void)) {
  char directory[4096];
  snprintf(directory, sizeof directory, "%s/hipshim-test-XXXXXX",
           getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
  CHECK(mkdtemp(directory));
  int captured = memfd_create("stderr", MFD_CLOEXEC);
  CHECK_EQ(fcntl(captured, F_SETFL, O_APPEND), 0);

  pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) {
    CHECK_EQ(prctl(PR_SET_PDEATHSIG, SIGKILL), 0);
    CHECK_EQ(chdir(directory), 0);
    CHECK_EQ(setenv("XDG_CACHE_HOME", directory, 1), 0);
    CHECK_EQ(dup2(captured, STDERR_FILENO), STDERR_FILENO);
    body();
    check_no_unexpected_message(captured);
    exit(EXIT_SUCCESS);
  }

  int status;
  CHECK_EQ(waitpid(child, &status, 0), child);
  print_captured(captured);
  nftw(directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
  return status;
}

static int exit_status(int status, bool expect_crash) {
  if (WIFSIGNALED(status)) {
    printf("died of a signal: %s\n", strsignal(WTERMSIG(status)));
    return expect_crash ? EXIT_SUCCESS : EXIT_FAILURE;
  }
  if (!expect_crash) return WEXITSTATUS(status);
  puts("expected a crash, but the case ended without one");
  return EXIT_FAILURE;
}

int main(int argc, char **argv) {
  bool expect_crash = argc == 3 && strcmp(argv[2], "--expect-crash") == 0;
  if (expect_crash) setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  setvbuf(stdout, NULL, _IOLBF, 0);
  for (size_t i = 0; i < case_count; i++)
    if (argc == 2 + expect_crash && strcmp(argv[1], cases[i].name) == 0)
      return exit_status(run_isolated(cases[i].body), expect_crash);

  printf("usage: %s CASE [--expect-crash]\ncases:\n", argv[0]);
  for (size_t i = 0; i < case_count; i++) printf("  %s\n", cases[i].name);
  return 2;
}
