/* Each run is a child process, as a later job would be. The case itself never starts HIP. */
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "failing_write.h"
#include "harness.h"

#define CACHE "hipshim-kernels" /* the harness makes the working directory XDG_CACHE_HOME */
enum { KERNELS = 6, ENTRIES = KERNELS + 1, RANKS = 8, NOBODY = 65534, FORMAT_VERSION_AT = 8 };

static const char *file = "cached.hsaco";
static int first_kernel = 1;

/* `prepare` runs after HIP has started, and before the shim first needs the cache. */
static pid_t start_run(void (*prepare)(void)) {
  pid_t child = fork();
  CHECK(child >= 0);
  if (child > 0) return child;
  image library = read_kernel(file);
  start_counting();
  if (prepare) prepare();
  hipModule_t module = load(library);
  for (int number = first_kernel; number < first_kernel + KERNELS; number++) {
    char name[32];
    snprintf(name, sizeof name, "kernel_%d", number);
    CHECK_EQ(run(function_of(module, name)), number);
  }
  CHECK_EQ(real_loads(), KERNELS); /* slices, not the whole module */
  CHECK_OK(hipGetLastError());
  _exit(EXIT_SUCCESS);
}

static int status_of(pid_t child) {
  int status;
  CHECK_EQ(waitpid(child, &status, 0), child);
  return status;
}

/* The run must say nothing, or else one line with `text` in it. */
static void check_run(void (*prepare)(void), const char *text) {
  int before = count_messages(""), before_with_text = text ? count_messages("warn[cache-problem]", text) : 0;
  CHECK_EQ(status_of(start_run(prepare)), 0);
  CHECK_EQ(count_messages("") - before, text != NULL);
  if (text) CHECK_EQ(count_messages("warn[cache-problem]", text) - before_with_text, 1);
}

static size_t for_each_file(const char *pattern, void (*action)(const char *path)) {
  glob_t found = {0};
  glob(pattern, 0, NULL, &found);
  size_t count = found.gl_pathc;
  for (size_t i = 0; action && i < count; i++) action(found.gl_pathv[i]);
  globfree(&found);
  return count;
}

static size_t for_each_entry(void (*action)(const char *path)) {
  return for_each_file(CACHE "/[0-9a-f]*.hipshim-cache", action);
}

static size_t unfinished_writes(void) { return for_each_file(CACHE "/*.hipshim-cache?*", NULL); }

static struct stat status_at(const char *path) {
  struct stat status;
  CHECK_EQ(stat(path, &status), 0);
  return status;
}

static void make_old(const char *path) { CHECK_EQ(utimensat(AT_FDCWD, path, (struct timespec[2]){0}, 0), 0); }
static void check_used(const char *path) { CHECK(status_at(path).st_mtime > 0); }
static void check_private(const char *path) { CHECK_EQ(status_at(path).st_mode & 077, 0); }
static void forbid_writes(void) { fail_from_write(1, abort); }

/* A run reads every entry, writes none and says nothing. */
static void check_warm(void) {
  CHECK_EQ(for_each_entry(make_old), ENTRIES);
  check_run(forbid_writes, NULL);
  for_each_entry(check_used);
}

TEST(a_later_process_takes_everything_from_a_private_cache) {
  umask(0);
  check_run(NULL, NULL);
  check_private(CACHE);
  for_each_file(CACHE "/*", check_private);
  check_warm();
}

TEST(slices_of_a_bundle_are_cached) {
  file = "cached.bundle";
  check_run(NULL, NULL);
  check_warm();
}

TEST(only_slices_use_the_cache, "hip 7+") {
  setenv("HIPSHIM_LAZY", "on", true);
  CHECK_EQ(answer_of(load(read_kernel("cached.hsaco"))), ANSWER_A);
  CHECK_EQ(for_each_file("*", NULL), 0);
}

TEST(the_cache_can_be_off, "hip 7+", "HIPSHIM_CACHE=off") {
  check_run(forbid_writes, NULL);
  CHECK_EQ(for_each_file("*", NULL), 0);
}

TEST(the_cache_is_under_home_if_there_is_one, "hip 7+") {
  unsetenv("XDG_CACHE_HOME");
  unsetenv("HOME");
  check_run(forbid_writes, NULL);
  char home[4096];
  CHECK(getcwd(home, sizeof home - sizeof "/home"));
  strcat(home, "/home");
  setenv("HOME", home, true);
  check_run(forbid_writes, NULL);
  CHECK_EQ(for_each_file("*", NULL), 0);

  CHECK_EQ(mkdir(home, 0700), 0);
  check_run(NULL, NULL);
  CHECK_EQ(chdir("home/.cache"), 0);
  CHECK_EQ(for_each_entry(NULL), ENTRIES);
}

static int ready[2], go[2];

static void wait_for_all_ranks(void) {
  close(go[1]);
  CHECK_EQ(write(ready[1], "", 1), 1);
  close(ready[1]);
  CHECK_EQ(read(go[0], &(char){0}, 1), 0);
}

TEST(eight_ranks_fill_the_cache_at_once, "hip 7+") {
  pid_t ranks[RANKS];
  CHECK(pipe(ready) == 0 && pipe(go) == 0);
  for (int i = 0; i < RANKS; i++) ranks[i] = start_run(wait_for_all_ranks);
  close(ready[1]);
  for (int i = 0; i < RANKS; i++) CHECK_EQ(read(ready[0], &(char){0}, 1), 1);
  close(go[1]);
  for (int i = 0; i < RANKS; i++) CHECK_EQ(status_of(ranks[i]), 0);
  CHECK_EQ(count_messages(""), 0);
  CHECK_EQ(unfinished_writes(), 0);
  check_warm();
}

static void die(void) { raise(SIGKILL); }
static void die_in_the_second_entry(void) { fail_from_write(4, die); }

TEST(a_kill_during_a_write_leaves_no_bad_entry, "hip 7+") {
  CHECK_EQ(status_of(start_run(die_in_the_second_entry)), SIGKILL);
  CHECK_EQ(unfinished_writes(), 1);
  check_run(NULL, NULL);
  check_warm();
}

static void go_on(void) {}
static void fill_the_disk(void) { fail_from_write(4, go_on); }

TEST(a_full_disk_costs_one_message_and_no_space, "hip 7+") {
  check_run(fill_the_disk, "No space left");
  CHECK_EQ(unfinished_writes(), 0);
  check_run(NULL, NULL);
  check_warm();
}

/* It leaves room for the message, since stderr is a file here. */
static void limit_file_size(void) { CHECK_EQ(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1024, 1024}), 0); }

TEST(a_limit_on_file_size_raises_no_signal, "hip 7+") {
  check_run(limit_file_size, "File too large");
  CHECK_EQ(unfinished_writes(), 0);
}

static void make_read_only(const char *path) { CHECK_EQ(chmod(path, 0444), 0); }

/* Root can write anywhere. As another user, it finds the cache owned by root, as in a container image. */
static void leave_root(void) { CHECK(geteuid() != 0 || seteuid(NOBODY) == 0); }

TEST(a_read_only_copy_is_used, "hip 7+") {
  check_run(NULL, NULL);
  for_each_file(CACHE "/*", make_read_only);
  CHECK(chmod(CACHE, 0555) == 0 && chmod(".", 0755) == 0);
  check_run(leave_root, NULL);
  first_kernel = 100;
  check_run(leave_root, "HIPSHIM_CACHE_SIZE=0");
  setenv("HIPSHIM_CACHE_SIZE", "0", true);
  check_run(leave_root, NULL);
  CHECK_EQ(for_each_entry(NULL), ENTRIES);
  CHECK_EQ(chmod(CACHE, 0700), 0);
}

static void truncate_entry(const char *path) { CHECK_EQ(truncate(path, status_at(path).st_size / 2), 0); }

/* In a slice this changes what kernel_1 to kernel_6 write, and so would give a wrong result if it were used.
 */
static void alter_entry(const char *path) {
  image entry = read_file(path);
  unsigned char *move = memmem(entry.bytes, entry.size, "\x02\x02\x7e", 3); /* v_mov_b32 v1, NUMBER */
  *(move ? move - 1 : entry.bytes + entry.size - 1) ^= 8;
  write_file(path, entry.bytes, entry.size);
}

static void make_newer(const char *path) {
  image entry = read_file(path);
  entry.bytes[FORMAT_VERSION_AT]++;
  write_file(path, entry.bytes, entry.size);
}

static void check_replaced(void (*damage)(const char *path), const char *text) {
  check_run(NULL, NULL);
  CHECK_EQ(for_each_entry(damage), ENTRIES);
  check_run(NULL, text);
  check_warm();
}

TEST(truncated_entries_are_replaced, "hip 7+") { check_replaced(truncate_entry, "is damaged"); }
TEST(altered_entries_are_replaced, "hip 7+") { check_replaced(alter_entry, "is damaged"); }
TEST(newer_entries_are_replaced, "hip 7+") { check_replaced(make_newer, "newer format"); }

static void check_unused(const char *path) { CHECK_EQ(status_at(path).st_mtime, 0); }

TEST(a_directory_that_others_can_write_to_is_not_used, "hip 7+") {
  check_run(NULL, NULL);
  for_each_entry(make_old);
  CHECK_EQ(chmod(CACHE, 0777), 0);
  check_run(forbid_writes, "other users can write");
  CHECK_EQ(for_each_entry(check_unused), ENTRIES);
}

static off_t total_size;
static void add_size(const char *path) { total_size += (status_at(path).st_size + 4095) / 4096 * 4096; }

static off_t cache_size(void) {
  total_size = 0;
  for_each_entry(add_size);
  return total_size;
}

TEST(the_size_stays_within_its_limit, "hip 7+") {
  check_run(NULL, NULL);
  off_t limit = cache_size();
  char text[32];
  snprintf(text, sizeof text, "%ld", limit);
  setenv("HIPSHIM_CACHE_SIZE", text, true);
  first_kernel = 100;
  for_each_entry(make_old);
  check_run(NULL, NULL);
  CHECK(cache_size() > 0 && cache_size() <= limit);
  for_each_entry(check_used);
}
