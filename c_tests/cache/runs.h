/* Each run is a child process, as a later job would be. A case itself never starts HIP. */
#include <sys/stat.h>

#include "harness.h"

#define CACHE "hipshim-kernels" /* the harness makes the working directory XDG_CACHE_HOME */
enum { SLICES = 4, NOBODY = 65534 };

typedef struct {
  const char *file;      /* cached.hsaco, unless it is given */
  int first, count;      /* the kernels to run: from kernel_1, and SLICES of them, unless they are given */
  int loads;             /* the real loads that those must take, if that is given */
  bool is_killed;        /* it ends without its exit handlers */
  void (*prepare)(void); /* runs after HIP has started, and before the shim first needs the cache */
  void (*finish)(void);
  const char *message; /* a part of the one warning that it must give */
} job;

pid_t start_job(job job);
void check_job(job job);
#define CHECK_JOB(...) (context("line %d", __LINE__), check_job((job){__VA_ARGS__}))

/* Starts each job, and lets them all go on from `prepare` at once. */
void check_ranks(int count, job (*of_rank)(int rank));

size_t for_each_file(const char *pattern, void (*action)(const char *path));
size_t for_each_entry(void (*action)(const char *path));
struct stat status_at(const char *path);
void forbid_writes(void);

extern uint64_t reserve_bytes; /* of the current job */
extern _Atomic int file_calls;
