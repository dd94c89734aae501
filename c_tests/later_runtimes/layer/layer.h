/* For the libraries that stand over a real HIP 7. They do without HIP's headers, which may not declare what
 * they add. */
#ifndef LAYER_H
#define LAYER_H

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>

#define EXPORT __attribute__((visibility("default")))

/* The function of that name in the real runtime. */
#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

enum { SUCCESS = 0, INVALID_HANDLE = 400, NOT_PERMITTED = 800 };

int hipGetDevice(int *device);
int hipModuleLoadData(void **out, const void *image);
int hipModuleUnload(void *module);

/* Real calls with a known result, which leave it in both of HIP's error slots. */
static inline int succeed(void) { return REAL(hipGetDevice)(&(int){0}); }
static inline int invalid_value(void) { return REAL(hipModuleLoadData)(NULL, NULL); }
static inline int invalid_handle(void) { return REAL(hipModuleUnload)(NULL); }

#endif
