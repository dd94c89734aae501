#include "runs.h"

#include <glob.h>
#include <unistd.h>

#include "failing_write.h"

uint64_t reserve_bytes;

pid_t start_job(job job) {
  pid_t child = fork();
  CHECK(child >= 0);
  if (child > 0) return child;
  image library = read_kernel(job.file ? job.file : "cached.hsaco");
  start_counting();
  if (job.prepare) job.prepare();
  hipModule_t module = load(library);
  const int first = job.first ? job.first : 1, last = first + (job.count ? job.count : SLICES) - 1;
  const uint64_t reserve_loads = real_loads();
  reserve_bytes = counters().code_live_bytes;
  for (int number = first; number <= last; number++) CHECK_EQ(run(numbered(module, number)), number);
  if (job.loads) CHECK_EQ(real_loads() - reserve_loads, job.loads);
  CHECK_OK(hipGetLastError());
  if (job.finish) job.finish();
  (job.is_killed ? _exit : exit)(EXIT_SUCCESS);
  abort();
}

void check_job(job job) {
  const int before = count_messages(""),
            alike = job.message ? count_messages("warn[cache-problem]", job.message) : 0;
  CHECK_EQ(status_of(start_job(job)), 0);
  CHECK_EQ(count_messages("") - before, job.message != NULL);
  if (job.message) CHECK_EQ(count_messages("warn[cache-problem]", job.message) - alike, 1);
}

static int ready[2], go[2];

static void wait_for_all_ranks(void) {
  close(go[1]);
  CHECK_EQ(write(ready[1], "", 1), 1);
  close(ready[1]);
  CHECK_EQ(read(go[0], &(char){0}, 1), 0);
}

void check_ranks(int count, job (*of_rank)(int rank)) {
  pid_t ranks[count];
  CHECK(pipe(ready) == 0 && pipe(go) == 0);
  for (int rank = 0; rank < count; rank++) {
    job job = of_rank(rank);
    job.prepare = wait_for_all_ranks;
    ranks[rank] = start_job(job);
  }
  close(ready[1]);
  for (int rank = 0; rank < count; rank++) CHECK_EQ(read(ready[0], &(char){0}, 1), 1);
  close(go[1]);
  for (int rank = 0; rank < count; rank++) CHECK_EQ(status_of(ranks[rank]), 0);
  CHECK_EQ(count_messages(""), 0);
}

size_t for_each_file(const char *pattern, void (*action)(const char *path)) {
  glob_t found = {0};
  glob(pattern, 0, NULL, &found);
  size_t count = found.gl_pathc;
  for (size_t i = 0; action && i < count; i++) action(found.gl_pathv[i]);
  globfree(&found);
  return count;
}

size_t for_each_entry(void (*action)(const char *path)) {
  return for_each_file(CACHE "/*/*.hipshim-cache", action);
}

struct stat status_at(const char *path) {
  struct stat status;
  CHECK_EQ(stat(path, &status), 0);
  return status;
}

void forbid_writes(void) { fail_from_write(1, abort); }
