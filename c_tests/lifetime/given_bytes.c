/* Debuggers, profilers and fault dumps read a code object where HIP's loader was told that it is. */
#include <dlfcn.h>
#include <sys/uio.h>
#include <unistd.h>

#include "harness.h"

static struct iovec given;
static image as_given;

int hsa_code_object_reader_create_from_memory(void *bytes, size_t size, void *reader) {
  given = (struct iovec){bytes, size};
  as_given = new_image(size);
  memcpy(as_given.bytes, bytes, size);
  int (*real)(void *, size_t, void *) = dlsym(RTLD_NEXT, __func__);
  return real(bytes, size, reader);
}

static void check_bytes_stay(const char *path) {
  start_counting();
  given.iov_len = 0;
  function_of(load_path(path), "answer");
  CHECK(given.iov_len > 0);
  for (size_t size = 512; size < 16 << 20; size += size / 8) free(memset(malloc(size), 0xff, size));
  image now = new_image(given.iov_len);
  CHECK_EQ(process_vm_readv(getpid(), &(struct iovec){now.bytes, now.size}, 1, &given, 1, 0), now.size);
  CHECK_EQ(memcmp(now.bytes, as_given.bytes, now.size), 0);
}

TEST(the_bytes_of_a_large_file_stay_where_they_were_loaded_from, "passes bare") {
  check_bytes_stay(KERNEL_PATH("large.hsaco"));
}

TEST(the_bytes_of_a_slice_stay_where_they_were_loaded_from, "HIPSHIM_LAZY=kernels") {
  check_bytes_stay(KERNEL_PATH("many.hsaco"));
  CHECK(given.iov_len < 16 << 10);
}

TEST(the_bytes_that_the_shim_decompressed_stay_where_they_were_loaded_from, "hip 6+", "HIPSHIM_LAZY=on") {
  check_bytes_stay(KERNEL_PATH("large.v2.zstd"));
}
