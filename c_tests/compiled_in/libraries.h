/* Opening the libraries that hipcc built, and every call that can name one of their symbols. */
#ifndef LIBRARIES_H
#define LIBRARIES_H

#include "harness.h"
#include "library.h"

typedef struct {
  void *handle;
  const compiled_library *symbols;
  int (*parsed)(void); /* how many of its fat binaries the runtime has parsed */
} library;

/* "plain", "rdc" and, where the runtime can read them, "compressed" and "kpack". It makes no call into HIP.
 */
enum { MOST_BUILDS = 4 };
const char *build_name(unsigned index);
#define FOR_EACH_BUILD(name)                                                                                 \
  for (const char *name = build_name(0), *index_ = NULL; name; name = build_name((uintptr_t)++index_))

/* Whether HIP has to unpack that build. */
bool is_packed(const char *build);
#define FOR_EACH_PACKED_BUILD(name) FOR_EACH_BUILD(name) if (is_packed(name))

/* Whether the shim gives HIP one kernel at a time. */
bool is_by_kernel(void);

void start_hip(void);
library open_library(const char *build);
library open_copy(const char *build, int number); /* a library of its own for each number */
void close_library(library opened);               /* and checks that it is gone */

/* An int that kernels and the host can both reach. It is 0. */
int *new_output(void);
hipError_t launch_kernel(const void *kernel, int *out, hipStream_t stream);
int run_kernel(const void *kernel);
void check_runs(library opened); /* a kernel of each file, and the first run of the one with state */

/* One way to name a kernel or a variable. `other` is of the same kind, for a graph node that is then updated.
 */
typedef struct {
  const char *function;
  bool takes_variable;
  hipError_t (*call)(void *function, const void *symbol, const void *other, int *out);
} symbol_use;

extern const symbol_use USES[];
extern const size_t USE_COUNT;

/* The runtime's function, or the shim's in its place. NULL if the runtime lacks it. */
void *on_runtime_handle(const char *name);

/* The runtime's own function, found in a way that the shim cannot see. */
void *past_the_shim(const char *name);

#endif
