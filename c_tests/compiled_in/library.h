/* What each build of library.hip exports, as `library`. */
#ifndef LIBRARY_H
#define LIBRARY_H

#include <hip/hip_runtime_api.h>

#include "answers.h"

enum { FILLED = 7, NUMBERED = 16, PADDING_BYTES = 256 << 10 };
enum { BALLAST_BYTES = 26 << 20 }; /* more than is ever decompressed a second time */

/* Kernels take one `int *`. Two source files make two fat binaries, or one with relocatable device code. */
typedef struct {
  const void *answer;  /* writes ANSWER_A */
  const void *next;    /* writes `counter`, and adds one to it */
  const void *counter; /* an int that starts at COUNTER_START */
  const void *second;  /* in the second file; writes ANSWER_B */
  const void *shared;  /* a template's, in both files; writes which file's code it is, from 1 */
  const void *missing_kernel, *missing_variable; /* the device code lacks these */
  void (*launch)(int *out, hipStream_t stream);  /* demo::fill<FILLED><<<...>>>, which writes FILLED */
  const void *(*numbered)(int number);           /* demo::fill<number>, for a number below NUMBERED */
  const void *(*namesakes[2])(void);             /* a static kernel of each file; writes which, from 1 */
} compiled_library;

#endif
