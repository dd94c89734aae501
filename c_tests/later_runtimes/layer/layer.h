/* A thin library over HIP 6.3 that behaves as ROCm 7 does or, built with IS_HRX, as HRX does.
 * It does without HIP's headers, which may or may not declare what it adds. */
#ifndef LAYER_H
#define LAYER_H

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>

#define EXPORT __attribute__((visibility("default")))

/* The function of that name in HIP 6.3. */
#define OLD(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

enum {
  SUCCESS = 0,
  INVALID_VALUE = 1,
  INVALID_IMAGE = 200,
  NO_BINARY_FOR_GPU = 209,
  INVALID_HANDLE = 400,
  NOT_FOUND = 500,
  NOT_READY = 600,
  NOT_PERMITTED = 800,
  CAPTURE_UNSUPPORTED = 900,
  CAPTURE_INVALIDATED = 901,
};

/* Records the outcome of a call in this thread's two error slots, and returns it. */
int finish(int code);
int finish_kernel_lookup(int code);

/* Ruins the captures that forbid this thread an unload, and says whether there were any. */
bool ruin_captures(void);

int hipGetDevice(int *device);
int hipSetDevice(int device);

#endif
