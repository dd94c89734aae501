/* Best of many, in turns: whatever else the machine does can only add time, and adds it to both sides. */
#include <math.h>
#include <time.h>

#include "bench.h"

enum { MIN_ROUNDS = 24, TURN_NS = 2000000, TOTAL_NS = 1500000000 };

static double read_ns(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

double now_ns(void) { return read_ns(CLOCK_MONOTONIC); }

double processor_ns(void) { return read_ns(CLOCK_PROCESS_CPUTIME_ID); }

static void take_turn(contender *player) {
  double end = now_ns() + TURN_NS;
  do player->best = fmin(player->best, player->sample(player->argument));
  while (now_ns() < end);
}

void take_turns(contender *contenders, size_t count) {
  for (size_t i = 0; i < count; i++) contenders[i].best = INFINITY;
  double end = now_ns() + TOTAL_NS;
  for (size_t round = 0; round < MIN_ROUNDS || now_ns() < end; round++)
    for (size_t i = 0; i < count; i++) take_turn(&contenders[round % 2 ? count - 1 - i : i]);
}

void print_bests(const contender *contenders, size_t count) {
  for (size_t i = 0; i < count; i++) printf("%f ", contenders[i].best);
}
