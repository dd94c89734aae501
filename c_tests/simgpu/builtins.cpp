// HIP's own copy and fill kernels, done natively. The argument layouts are those of HIP 5, and of HIP 6
// and 7.
#include <dlfcn.h>

#include "internal.hpp"
using namespace sim;

namespace {
void fill(char *to, const char *end, const void *pattern, size_t step) {
  for (; to < end; to += step) memcpy(to, pattern, step);
}

// HIP 5 passes one pointer per element width, with offset and size counted in elements.
void fill_hip5(const void *args) {
  for (int width = 0; width < 4; width++) {
    char *buffer = read_at<char *>(args, 8 * width);
    if (!buffer) continue;
    const size_t step = read_at<uint32_t>(args, 40) << width;
    buffer += read_at<uint64_t>(args, 48) << width;
    fill(buffer, buffer + read_at<uint64_t>(args, 56) * step, read_at<void *>(args, 32), step);
  }
}

void fill_hip6(const void *args) {
  const size_t step = read_at<uint32_t>(args, 16) * read_at<uint32_t>(args, 20);
  fill(read_at<char *>(args, 0), read_at<char *>(args, 24), read_at<void *>(args, 8), step);
}

// HIP 7.14 splits the buffer into a head, a body and a tail. One pattern runs through all three.
void fill_unaligned(const void *args) {
  char *buffer = read_at<char *>(args, 0);
  const char *pattern = read_at<char *>(args, 8), *tail = read_at<char *>(args, 104);
  const size_t period = read_at<uint64_t>(args, 72), size = tail - buffer + read_at<uint16_t>(args, 126);
  for (size_t done = 0; done < size; done += period)
    memcpy(buffer + done, pattern, std::min(period, size - done));
}

void copy_with_offsets(const void *args, size_t unit) {
  const char *from = read_at<char *>(args, 0) + read_at<uint64_t>(args, 16) * unit;
  char *to = read_at<char *>(args, 8) + read_at<uint64_t>(args, 24) * unit;
  memmove(to, from, read_at<uint64_t>(args, 32) * unit);
}

void copy_hip6(const void *args) {
  memmove(read_at<char *>(args, 8), read_at<char *>(args, 0), read_at<uint64_t>(args, 16));
}
} // namespace

bool sim::run_builtin(const std::string &name, const void *args) {
  static const bool hip5 = dlopen("libamdhip64.so.5", RTLD_LAZY | RTLD_NOLOAD);
  if (name == "__amd_rocclr_copyBufferAligned") {
    copy_with_offsets(args, read_at<uint32_t>(args, 40));
  } else if (name == "__amd_rocclr_copyBuffer") {
    hip5 ? copy_with_offsets(args, 1) : copy_hip6(args);
  } else if (name == "__amd_rocclr_fillBufferAligned") {
    hip5 ? fill_hip5(args) : fill_hip6(args);
  } else if (name == "__amd_rocclr_fillBufferUnAligned") {
    fill_unaligned(args);
  } else {
    return name == "__amd_rocclr_initHeap"; // device-side malloc is never interpreted
  }
  return true;
}
