#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harness.h"

enum { TRAILING_ZEROS = 64 << 10, GUARD_BYTES = 16 << 20 };

static unsigned char *map_zeros(size_t size, int protection) {
  void *bytes = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  CHECK(bytes != MAP_FAILED);
  return bytes;
}

image new_image(size_t size) {
  return (image){map_zeros(size + TRAILING_ZEROS, PROT_READ | PROT_WRITE), size};
}

image read_file(const char *path) {
  FILE *file = fopen(path, "rb");
  if (!file) fail_at(__FILE__, __LINE__, "cannot open %s", path);
  struct stat status;
  CHECK_EQ(fstat(fileno(file), &status), 0);
  image content = new_image(status.st_size);
  CHECK_EQ(fread(content.bytes, 1, content.size, file), content.size);
  fclose(file);
  return content;
}

image read_kernel(const char *name) {
  char path[4096];
  snprintf(path, sizeof path, KERNEL_PATH("%s"), name);
  return read_file(path);
}

image set_answer(image code, int value) {
  const int marker = ANSWER_A;
  int replaced = 0;
  for (unsigned char *at = code.bytes; (at = memmem(at, code.bytes + code.size - at, &marker, sizeof marker));
       at += sizeof marker) {
    memcpy(at, &value, sizeof value);
    replaced++;
  }
  CHECK(replaced > 0);
  return code;
}

image answering(int value) { return set_answer(read_kernel("a.hsaco"), value); }

image before_guard_page(image source, size_t size) {
  CHECK(size <= source.size);
  size_t page = sysconf(_SC_PAGESIZE);
  size_t readable = (size + page - 1) / page * page;
  unsigned char *start = map_zeros(readable + GUARD_BYTES, PROT_NONE);
  CHECK_EQ(mprotect(start, readable, PROT_READ | PROT_WRITE), 0);
  return (image){memcpy(start + readable - size, source.bytes, size), size};
}

void write_file(const char *path, const void *bytes, size_t size) {
  FILE *file = fopen(path, "wb");
  if (!file) fail_at(__FILE__, __LINE__, "cannot create %s", path);
  CHECK_EQ(fwrite(bytes, 1, size, file), size);
  CHECK_EQ(fclose(file), 0);
}
