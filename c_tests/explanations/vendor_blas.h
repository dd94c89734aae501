/* A library that loads modules for its caller, so that messages have someone else to name. */
#ifndef VENDOR_BLAS_H
#define VENDOR_BLAS_H

#include <hip/hip_runtime_api.h>

/* NULL if the load fails. */
hipModule_t vendor_load(const void *image);

#endif
