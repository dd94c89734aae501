#ifndef COMMON_H
#define COMMON_H

#include <pthread.h>
#include <unistd.h>

#include "harness.h"
#include "hipshim.h"
#include "tripwire.h"

static inline hipshim_stats stats_now(void) {
  hipshim_stats stats;
  stats.struct_size = sizeof stats;
  CHECK_OK(hipshim_get_stats(&stats));
  return stats;
}

/* HIPSHIM_SHARING_RACED shows, with no clock, that a load waited for another until it gave up. */
static inline hipshim_sharing sharing_of(hipModule_t module) {
  hipshim_info info;
  info.struct_size = sizeof info;
  CHECK_OK(hipshim_module_info(module, &info));
  return info.sharing;
}

static inline pthread_t start_thread(void *(*body)(void *)) {
  pthread_t thread;
  CHECK_EQ(pthread_create(&thread, NULL, body, NULL), 0);
  return thread;
}

static inline void *join_thread(pthread_t thread) {
  void *result;
  CHECK_EQ(pthread_join(thread, &result), 0);
  return result;
}

#endif
