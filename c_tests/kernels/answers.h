/* What the test kernels write. */
#ifndef ANSWERS_H
#define ANSWERS_H

#define ANSWER_A 0x0a11ce01 /* occurs once in a code object, so that set_answer() can find it */
#define ANSWER_B 0x0b0b0b02
#define ANSWER_HELPER 0x04e19e03
#define COUNTER_START 100

#endif
