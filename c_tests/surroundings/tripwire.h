/* A library between the shim and HIP, with which a test acts from inside one of the shim's real calls. */
#ifndef TRIPWIRE_H
#define TRIPWIRE_H

#ifdef __cplusplus
extern "C" {
#endif

/* The next thread to reach `place` runs `action` first, once. A place is a function in tripwire.c,
 * "after " and such a function, or the "constructor" or "destructor" of the library PLUGIN. */
void trip_at(const char *place, void (*action)(void));
void cross(const char *place);

/* One-way flags between threads. Waiting for one that never comes fails the case. */
typedef struct {
  int is_raised;
} flag;
void raise_flag(flag *which);
void await_flag(flag *which);

/* Returns once the thread with this kernel id is blocked, as it is while it waits for another's load. */
void await_sleep(int thread);

#ifdef __cplusplus
}
#endif

#endif
