/* Code objects as bytes and as files. Include harness.h. kernels/CMakeLists.txt lists the names. */
#ifndef IMAGES_H
#define IMAGES_H

#define KERNEL_PATH(name) KERNEL_DIR "/" name

/* The harness owns the bytes until the process ends. */
typedef struct {
  unsigned char *bytes;
  size_t size;
} image;

/* Zeroed bytes. More zeros follow, since HIP 6 reads 4096 bytes of any bundle, and the decompressed size of a
 * compressed one of version 1. */
image new_image(size_t size);

/* Each call gives a new copy. */
image read_file(const char *path);
image read_kernel(const char *name);

/* Makes the kernel `answer` write `value` for ANSWER_A: different code of the same size. */
image set_answer(image uncompressed, int value);
image answering(int value); /* a.hsaco, changed like that */

/* A copy of the first `size` bytes, which ends where unreadable memory begins. */
image before_guard_page(image source, size_t size);

void write_file(const char *path, const void *bytes, size_t size);

#endif
