/* Replaces write(), so that a case can stop the writing of a cache entry halfway. */
#ifndef FAILING_WRITE_H
#define FAILING_WRITE_H

/* From the `number`th write to an entry on, half of the bytes are written, `action` runs, and the disk is
 * full. */
void fail_from_write(int number, void (*action)(void));

#endif
