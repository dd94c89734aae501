/* A launch that the runtime refuses is explained once, and its code and the last error stay the runtime's. */
#include <dlfcn.h>
#include <unistd.h>

#include "harness.h"

static int *out;

static hipFunction_t kernel_of(const char *file) {
  CHECK_OK(hipMalloc((void **)&out, sizeof *out));
  return function_of(load(read_kernel(file)), "answer");
}

static void check_refused(hipFunction_t kernel, unsigned blocks, unsigned threads, unsigned shared_bytes) {
  void *arguments[] = {&out};
  const hipError_t bare =
      BARE(hipModuleLaunchKernel)(kernel, blocks, 1, 1, threads, 1, 1, shared_bytes, NULL, arguments, NULL);
  CHECK_FAILS(bare);
  for (int round = 0; round < 2; round++) {
    CHECK_EQ(hipModuleLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, shared_bytes, NULL, arguments, NULL),
             bare);
    CHECK_EQ(hipGetLastError(), bare);
  }
}

TEST(a_launch_past_a_limit_of_the_device_names_the_kernel_the_value_and_the_limit, "hip 6+") {
  hipFunction_t kernel = kernel_of("a.hsaco");
  check_refused(kernel, 1, 2048, 0);
  CHECK_EQ(count_messages("warn[launch-limit]", "2048 threads", "device's limit of 1024", "\"answer\""), 1);
  check_refused(kernel, 1, 64, 1 << 20);
  CHECK_EQ(count_messages("warn[launch-limit]", "1048576 bytes of dynamic shared memory", "limit of"), 1);
  check_refused(kernel, 1 << 23, 1024, 0);
  CHECK_EQ(count_messages("warn[launch-limit]", "8589934592 threads along one side"), 1);
  CHECK_EQ(count_messages("warn"), 3);
}

TEST(a_launch_past_the_kernels_own_limit_names_that, "hip 7+") {
  check_refused(kernel_of("bounded.hsaco"), 1, 256, 0);
  CHECK_EQ(count_messages("warn[launch-limit]", "256 threads", "kernel's limit of 128", "__launch_bounds__"),
           1);
}

TEST(a_handle_that_the_runtime_never_followed_is_not_followed, "hip 7+") {
  kernel_of("a.hsaco");
  check_refused((hipFunction_t)8, 1, 2048, 64);
  check_refused((hipFunction_t)8, 0, 64, 64);
  CHECK_EQ(count_messages("warn[launch-limit]", "so the launch failed"), 1);
}

TEST(a_function_that_is_launched_as_an_address_keeps_its_last_error, "hip 7+", "passes bare") {
  hipFunction_t kernel = kernel_of("bounded.hsaco");
  CHECK_EQ(hipLaunchKernel(kernel, (dim3){1, 1, 1}, (dim3){256, 1, 1}, (void *[]){&out}, 0, NULL),
           hipErrorLaunchFailure);
  CHECK_EQ(hipGetLastError(), hipErrorLaunchFailure);
}

TEST(a_function_of_another_device_is_not_examined, "hip 7+") {
  need_two_devices();
  hipFunction_t kernel = kernel_of("a.hsaco");
  CHECK_OK(hipSetDevice(1));
  kernel_of("a.hsaco");
  check_refused(kernel, 0, 64, 64);
  check_refused(kernel, 1, 0, 64);
}

TEST(a_launch_that_was_found_by_dlsym_is_explained, "hip 6+") {
  hipFunction_t kernel = kernel_of("a.hsaco");
  __typeof__(hipModuleLaunchKernel) *launch =
      dlsym(dlopen("libamdhip64.so", RTLD_LAZY), "hipModuleLaunchKernel");
  CHECK_FAILS(launch(kernel, 1, 1, 1, 2048, 1, 1, 0, NULL, (void *[]){&out}, NULL));
  CHECK_MESSAGE("warn[launch-limit]", "\"answer\"");
}

TEST(masks_that_are_set_after_hip_has_started_are_no_mistake, "hip 6+", "ROCR_VISIBLE_DEVICES=0") {
  pid_t child = fork();
  if (child == 0) {
    CHECK_OK(hipGetDeviceCount(&(int){0}));
    exit(setenv("CUDA_VISIBLE_DEVICES", "1", 1));
  }
  CHECK_EQ(status_of(child), 0);
  CHECK_EQ(count_messages("warn"), 0);
}

TEST(an_empty_grid_is_no_mistake) { check_refused(kernel_of("a.hsaco"), 0, 64, 0); }

TEST(a_null_kernel_names_its_caller_and_is_not_sticky_as_well, "hip 6+") {
  check_refused(NULL, 1, 1, 0);
  CHECK_EQ(count_messages("warn[null-kernel]", "/explanations-", "passed a null kernel", "hipshim check"), 1);
  CHECK(hipModuleLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL) != hipSuccess);
  kernel_of("a.hsaco");
}

TEST(a_message_names_its_rank, "hip 6+", "RANK=12") {
  check_refused(NULL, 1, 1, 0);
  CHECK_MESSAGE("warn[null-kernel]: rank 12: ");
}

/* The simulated GPU ignores the first list, so it is given only the device that this would leave. */
static int messages_of_a_child(bool starts_hip) {
  const int before = count_messages("warn[gpus-hidden]", "ROCR_VISIBLE_DEVICES=0", "CUDA_VISIBLE_DEVICES=1");
  pid_t child = fork();
  if (child == 0) exit(starts_hip && hipMalloc((void **)&out, sizeof *out) == hipSuccess);
  CHECK_EQ(status_of(child), 0);
  return count_messages("warn[gpus-hidden]", "ROCR_VISIBLE_DEVICES=0", "CUDA_VISIBLE_DEVICES=1") - before;
}

TEST(masks_that_hide_every_gpu_are_named_if_hip_was_started, "hip 6+", "SIMGPU_DEVICES=1",
     "ROCR_VISIBLE_DEVICES=0", "CUDA_VISIBLE_DEVICES=1") {
  CHECK_EQ(messages_of_a_child(false), 0);
  CHECK_EQ(messages_of_a_child(true), 1);
}

TEST(a_file_that_is_no_code_is_named_for_what_it_is, "hip 6+") {
  static const char POINTER[] = "version https://git-lfs.github.com/spec/v1\n";
  image file = new_image(sizeof POINTER), unlinked = read_kernel("a.hsaco");
  memcpy(file.bytes, POINTER, sizeof POINTER);
  CHECK_FAILS(hipModuleLoadData(&(hipModule_t){0}, file.bytes));
  CHECK_MESSAGE("info[load-failed]", "Git LFS pointer");
  unlinked.bytes[16] = 1;
  CHECK_FAILS(hipModuleLoadData(&(hipModule_t){0}, unlinked.bytes));
  CHECK_MESSAGE("info[load-failed]", "has not been linked");
}
