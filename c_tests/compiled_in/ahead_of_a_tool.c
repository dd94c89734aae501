/* tool_behind.c is linked between hipshim and the runtime. */
#include "libraries.h"

extern int launches_seen;
void **__hipRegisterFatBinary(const void *wrapper);
void __hipRegisterFunction(void **handle, const void *address, const char *, const char *name, unsigned,
                           void *, void *, void *, void *, void *);

TEST(the_tool_sees_each_launch_once) {
  const void *kernel = open_library("plain").symbols->answer;
  for (int launches = 1; launches < 4; launches++) {
    CHECK_EQ(run_kernel(kernel), ANSWER_A);
    CHECK_EQ(launches_seen, launches);
  }
}

static void register_kpack(const void *address, const char *file) {
  struct {
    unsigned magic, version;
    void *image, *index;
  } wrapper = {0x4b504948, 1, read_kernel(file).bytes, NULL};
  void **handle = __hipRegisterFatBinary(&wrapper);
  __hipRegisterFunction(handle, address, "answer", "answer", -1, NULL, NULL, NULL, NULL, NULL);
}

TEST(a_kpack_wrapper_is_forwarded_and_its_failure_explained, "hip 6+") {
  static char kernels[2];
  int *out = new_output();
  register_kpack(&kernels[0], "a.bundle");
  register_kpack(&kernels[1], "other_arch.bundle");
  CHECK_EQ(run_kernel(&kernels[0]), ANSWER_A);
  CHECK_EQ(launch_kernel(&kernels[1], out, NULL), hipErrorInvalidDeviceFunction);
  CHECK_MESSAGE("warn[wrong-arch]", "kpack", "device package for " THIS_ARCH);
}
