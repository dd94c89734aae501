/* All that a test needs, for C and C++. */
#ifndef HARNESS_H
#define HARNESS_H

#include <hip/hip_runtime_api.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "answers.h"
#include "check.h"
#include "device.h"
#include "images.h"
#include "messages.h"

#ifdef __cplusplus
}
#endif

#endif
