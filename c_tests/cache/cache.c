/* Where the cache is, who may read it, and what goes wrong with it. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "failing_write.h"
#include "runs.h"

/* At the same place as the default one. */
static void name_the_cache(void) { setenv("HIPSHIM_CACHE", CACHE, true); }

static size_t unfinished_writes(void) { return for_each_file(CACHE "/*/*.hipshim-cache?*", NULL); }
static void make_old(const char *path) { CHECK_EQ(utimensat(AT_FDCWD, path, (struct timespec[2]){0}, 0), 0); }
static void check_used(const char *path) { CHECK(status_at(path).st_mtime > 0); }
static void check_private(const char *path) { CHECK_EQ(status_at(path).st_mode & 077, 0); }

/* A run reads the entry, writes nothing and says nothing. */
static void check_warm(void) {
  CHECK_EQ(for_each_entry(make_old), 1);
  CHECK_JOB(.loads = 1, .prepare = forbid_writes);
  for_each_entry(check_used);
}

TEST(the_default_cache_is_private) {
  umask(0);
  CHECK_JOB(.loads = SLICES);
  check_private(CACHE);
  for_each_file(CACHE "/*", check_private);
  for_each_entry(check_private);
  check_warm();
}

TEST(only_sliced_modules_use_the_cache, "hip 7+", "HIPSHIM_LAZY=on") {
  CHECK_JOB(.loads = 1);
  CHECK_EQ(for_each_file("*", NULL), 0);
}

TEST(the_cache_can_be_off, "hip 7+", "HIPSHIM_CACHE=off") {
  CHECK_JOB(.loads = SLICES, .prepare = forbid_writes);
  CHECK_EQ(for_each_file("*", NULL), 0);
}

static void set_home(void) {
  char home[4096];
  CHECK(getcwd(home, sizeof home - sizeof "/home"));
  setenv("HOME", strcat(home, "/home"), true);
  unsetenv("XDG_CACHE_HOME");
}

TEST(the_cache_is_under_home_if_there_is_one, "hip 7+") {
  unsetenv("XDG_CACHE_HOME");
  unsetenv("HOME");
  CHECK_JOB(.prepare = forbid_writes);
  set_home();
  CHECK_JOB(.prepare = forbid_writes);
  CHECK_EQ(for_each_file("*", NULL), 0);

  CHECK_EQ(mkdir("home", 0700), 0);
  CHECK_JOB(.loads = SLICES);
  CHECK_EQ(chdir("home/.cache"), 0);
  CHECK_EQ(for_each_entry(NULL), 1);
}

TEST(root_creates_nothing_in_a_users_home, "hip 7+") {
  if (geteuid() != 0) skip("it needs root");
  set_home();
  CHECK(mkdir("home", 0755) == 0 && chown("home", NOBODY, NOBODY) == 0);
  CHECK_JOB(.loads = SLICES);
  CHECK_EQ(rmdir("home"), 0);
}

/* Root can write anywhere. As another user, it finds the cache owned by root, as in a container image. */
static void leave_root(void) { CHECK(geteuid() != 0 || seteuid(NOBODY) == 0); }

TEST(a_home_that_cannot_be_written_is_no_cause_for_a_message, "hip 7+") {
  set_home();
  CHECK(mkdir("home", 0555) == 0 && chmod(".", 0755) == 0);
  CHECK_JOB(.loads = SLICES, .prepare = leave_root, .is_killed = true);
}

TEST(another_user_reads_a_named_cache_that_root_has_warmed, "hip 7+") {
  name_the_cache();
  CHECK(mkdir(CACHE, 0755) == 0 && chmod(CACHE, 0755) == 0 && chmod(".", 0755) == 0);
  umask(077);
  CHECK_JOB(.loads = SLICES);
  CHECK_JOB(.loads = 1, .prepare = leave_root, .is_killed = true);
  CHECK_JOB(.first = 3, .loads = 1 + 2, .prepare = leave_root, .is_killed = true);
}

static void die(void) { raise(SIGKILL); }
static void die_in_the_second_write(void) { fail_from_write(3, die); }

TEST(a_kill_during_a_write_leaves_no_bad_entry, "hip 7+") {
  name_the_cache();
  CHECK_EQ(status_of(start_job((job){.prepare = die_in_the_second_write})), SIGKILL);
  CHECK_EQ(unfinished_writes(), 1);
  CHECK_JOB(.loads = SLICES);
  check_warm();
}

static void go_on(void) {}
static void fill_the_disk(void) { fail_from_write(3, go_on); }

TEST(a_full_disk_costs_no_space_and_a_message_only_if_the_cache_is_named, "hip 7+") {
  CHECK_JOB(.prepare = fill_the_disk);
  name_the_cache();
  CHECK_JOB(.prepare = fill_the_disk, .message = "No space left");
  CHECK_EQ(unfinished_writes(), 0);
  CHECK_JOB(.count = SLICES);
  check_warm();
}

/* It leaves room for the message, since stderr is a file here. */
static void limit_file_size(void) { CHECK_EQ(setrlimit(RLIMIT_FSIZE, &(struct rlimit){3000, 3000}), 0); }

TEST(a_limit_on_file_size_raises_no_signal, "hip 7+") {
  name_the_cache();
  CHECK_JOB(.prepare = limit_file_size, .message = "File too large");
  CHECK_EQ(unfinished_writes(), 0);
}

static void truncate_entry(const char *path) { CHECK_EQ(truncate(path, status_at(path).st_size / 2), 0); }

/* This changes what a kernel of the set writes, and so would give a wrong result if it were used. */
static void alter_entry(const char *path) {
  image entry = read_file(path);
  ((unsigned char *)memmem(entry.bytes, entry.size, "\x02\x02\x7e", 3))[-1] ^= 8; /* v_mov_b32 v1, NUMBER */
  write_file(path, entry.bytes, entry.size);
}

static void make_newer(const char *path) {
  enum { FORMAT_VERSION_AT = 8 };
  image entry = read_file(path);
  entry.bytes[FORMAT_VERSION_AT]++;
  write_file(path, entry.bytes, entry.size);
}

static void check_replaced(void (*damage)(const char *path), const char *text) {
  CHECK_JOB(.loads = SLICES);
  CHECK_EQ(for_each_entry(damage), 1);
  CHECK_JOB(.loads = SLICES);
  name_the_cache();
  CHECK_EQ(for_each_entry(damage), 1);
  CHECK_JOB(.loads = SLICES, .message = text);
  check_warm();
}

TEST(a_truncated_entry_is_replaced, "hip 7+") { check_replaced(truncate_entry, "is damaged"); }
TEST(an_altered_entry_is_replaced, "hip 7+") { check_replaced(alter_entry, "is damaged"); }
TEST(a_newer_entry_is_replaced, "hip 7+") { check_replaced(make_newer, "newer format"); }

TEST(a_directory_that_others_can_write_to_is_not_used, "hip 7+") {
  CHECK_JOB(.loads = SLICES);
  CHECK_EQ(chmod(CACHE, 0770), 0);
  CHECK_JOB(.loads = SLICES, .prepare = forbid_writes);
  name_the_cache();
  CHECK_JOB(.loads = SLICES, .prepare = forbid_writes, .message = "other users can write");
}

TEST(the_size_stays_within_its_limit, "hip 7+", "HIPSHIM_CACHE_SIZE=150K") {
  CHECK_JOB(.loads = SLICES);
  for_each_entry(make_old);
  CHECK_JOB(.file = "cached.bundle", .loads = SLICES);
  CHECK_EQ(for_each_entry(check_used), 1);
}

static void start_counting_calls(void) { file_calls = 0; }
static void check_few_calls(void) { CHECK(file_calls > 0 && file_calls < 500); }

TEST(a_full_cache_is_never_scanned, "hip 7+", "no asan", "HIPSHIM_CACHE_SIZE=20M") {
  enum { SHARDS = 256, IN_EACH = 20, OF_FORMAT_1 = 5000 };
  char path[128];
  uint64_t sizes[SHARDS];
  CHECK_EQ(mkdir(CACHE, 0700), 0);
  for (int number = 0; number < SHARDS * IN_EACH + OF_FORMAT_1; number++) {
    snprintf(path, sizeof path, number < OF_FORMAT_1 ? CACHE : CACHE "/hipshim-%02x", number % SHARDS);
    mkdir(path, 0700);
    snprintf(path + strlen(path), 64, "/%032x.hipshim-cache", number);
    write_file(path, "", 0);
    sizes[number % SHARDS] = (20 << 20) / SHARDS;
  }
  write_file(CACHE "/sizes.hipshim-cache", sizes, sizeof sizes);
  CHECK_JOB(.count = 1, .prepare = start_counting_calls, .finish = check_few_calls);
  CHECK(for_each_entry(NULL) < SHARDS * IN_EACH && for_each_file(CACHE "/0*", NULL) < OF_FORMAT_1);
  CHECK_JOB(.count = 1, .prepare = forbid_writes);
}
