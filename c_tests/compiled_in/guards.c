/* Kernels that cannot run: an error and one line, in place of a crash. CMake runs these with
 * HIPSHIM_BAD_LAUNCH=error, with and without holding back, and with HIPSHIM_LAZY=kernels. */
#include <dlfcn.h>
#include <sys/mman.h>

#include "libraries.h"

static int *start_simulated_hip(void) {
  if (!simulated()) skip("it needs GPUs of other kinds");
  return new_output();
}

static void check_launch_fails(const void *kernel, int *out) {
  CHECK_EQ(launch_kernel(kernel, out, NULL), hipErrorInvalidDeviceFunction);
  CHECK_EQ(hipGetLastError(), hipErrorInvalidDeviceFunction);
}

static void check_wrong_arch(library opened, const char *build, int *out) {
  char file[64];
  snprintf(file, sizeof file, "/lib%s.so", build);
  CHECK_EQ(count_messages("warn[wrong-arch]", file), 0);
  opened.symbols->launch(out, NULL);
  CHECK_EQ(hipGetLastError(), hipErrorInvalidDeviceFunction);
  check_launch_fails(opened.symbols->answer, out);
  check_launch_fails(opened.symbols->second, out);
  CHECK_EQ(count_messages("warn[wrong-arch]", file), 1);
  CHECK_MESSAGE("warn[wrong-arch]", file, "void demo::fill<7>(int*)", THIS_ARCH, OTHER_ARCH,
                "device 0 is gfx1100", "--offload-arch=gfx1100");
  CHECK_EQ(count_messages("", "HSA_OVERRIDE"), 0);
}

TEST(a_late_library_for_other_gpus, "hip 6+", "SIMGPU_TARGETS=gfx1100,gfx1100", "crashes bare on hip 7.2") {
  int *out = start_simulated_hip();
  FOR_EACH_BUILD(build) {
    if (!strcmp(build, "kpack")) continue; /* its message cannot list its targets */
    library opened = open_library(build);
    check_wrong_arch(opened, build, out);
    close_library(opened);
  }
}

TEST(an_early_library_for_other_gpus, "hip 6", "hip 7.2", "SIMGPU_TARGETS=gfx1100,gfx1100",
     "crashes bare on hip 7") {
  library opened[3];
  for (int i = 0; i < 3; i++) opened[i] = open_library(build_name(i));
  open_library("complete");
  int *out = start_simulated_hip();
  for (int i = 0; i < 3; i++) check_wrong_arch(opened[i], build_name(i), out);
  CHECK_EQ(count_messages("", "libcomplete"), 0);
}

TEST(asking_whether_a_kernel_can_run_is_no_mistake, "hip 6+", "SIMGPU_TARGETS=gfx1100,gfx1100",
     "passes bare") {
  const compiled_library *symbols = open_library("plain").symbols;
  start_simulated_hip();
  CHECK_EQ(hipFuncGetAttributes(&(hipFuncAttributes){0}, symbols->answer), hipErrorInvalidKernelFile);
  CHECK_EQ(hipGetLastError(), hipErrorInvalidKernelFile);
}

static void check_no_function_crashes(const void *kernel, const void *variable, int *out) {
  for (const symbol_use *use = USES; use < USES + USE_COUNT; use++) {
    void *function = on_runtime_handle(use->function);
    const void *symbol = use->takes_variable ? variable : kernel;
    context("%s", use->function);
    bool needs_no_code = strstr(use->function, "hipFuncSet") || strstr(use->function, "Name");
    if (function) CHECK(use->call(function, symbol, symbol, out) != hipSuccess || needs_no_code);
    (void)hipGetLastError();
  }
}

TEST(no_function_crashes_on_other_gpus, "hip 6+", "SIMGPU_TARGETS=gfx1100,gfx1100", "crashes bare on hip 7") {
  int *out = start_simulated_hip();
  const compiled_library *symbols = open_library("compressed").symbols;
  check_no_function_crashes(symbols->answer, symbols->counter, out);
  CHECK_EQ(count_messages("warn[wrong-arch]"), 1);
}

TEST(a_stale_override_is_named, "hip 6+", "SIMGPU_TARGETS=gfx1030,gfx1030", "HSA_OVERRIDE_GFX_VERSION=10.3.0",
     "HIPSHIM_LOG=info") {
  int *out = start_simulated_hip();
  check_launch_fails(open_library("plain").symbols->answer, out);
  CHECK_MESSAGE("warn[wrong-arch]", "answer(int*)", "HSA_OVERRIDE_GFX_VERSION=10.3.0");
  CHECK(hipModuleLoad(&(hipModule_t){0}, KERNEL_PATH("a.hsaco")) != hipSuccess);
  CHECK_MESSAGE("info[wrong-arch]", "a.hsaco", "HSA_OVERRIDE_GFX_VERSION=10.3.0");
}

TEST(a_gpu_that_spoils_the_binary_is_named, "hip 7+", "SIMGPU_TARGETS=gfx1036,gfx90a",
     "crashes bare on hip 7.2") {
  int *out = start_simulated_hip();
  CHECK_OK(hipSetDevice(1));
  for (int i = 0; i < 3; i++) check_launch_fails(open_library(build_name(i)).symbols->answer, out);
  CHECK_EQ(count_messages("warn[wrong-arch]", "device 0, is gfx1036", "HIP_VISIBLE_DEVICES=1"), 3);
}

TEST(hiding_that_gpu_helps, "hip 6+", "SIMGPU_TARGETS=gfx1036,gfx90a", "HIP_VISIBLE_DEVICES=1",
     "passes bare") {
  start_simulated_hip();
  FOR_EACH_BUILD(build) CHECK_EQ(run_kernel(open_library(build).symbols->answer), ANSWER_A);
}

TEST(on_hip_6_it_runs_or_that_gpu_is_named, "hip 6", "SIMGPU_TARGETS=gfx1036,gfx90a") {
  int *out = start_simulated_hip();
  CHECK_OK(hipSetDevice(1));
  int failures = 0;
  FOR_EACH_BUILD(build) {
    const void *kernel = open_library(build).symbols->answer;
    if (launch_kernel(kernel, out, NULL) == hipSuccess)
      CHECK_EQ(run_kernel(kernel), ANSWER_A);
    else
      failures += hipGetLastError() == hipErrorInvalidDeviceFunction;
  }
  CHECK_EQ(count_messages("warn[wrong-arch]", "HIP_VISIBLE_DEVICES=1"), failures);
}

TEST(success_on_one_gpu_says_nothing_of_another_kind, "hip 7.2", "SIMGPU_TARGETS=gfx90a,gfx1036",
     "crashes bare") {
  const void *kernel = open_library("plain").symbols->answer;
  int *out = start_simulated_hip();
  hipStream_t elsewhere;
  for (int round = 0; round < 2; round++) {
    CHECK_EQ(run_kernel(kernel), ANSWER_A);
    CHECK_OK(hipSetDevice(1));
    check_launch_fails(kernel, out);
    CHECK_OK(hipStreamCreate(&elsewhere));
    CHECK_OK(hipSetDevice(0));
    CHECK_EQ(launch_kernel(kernel, out, elsewhere), hipErrorInvalidDeviceFunction);
    CHECK_EQ(hipGetLastError(), hipErrorInvalidDeviceFunction);
  }
  CHECK_EQ(count_messages("warn[wrong-arch]", "device 1 is gfx1036", "HIP_VISIBLE_DEVICES=0"), 1);
}

TEST(a_kernel_that_the_device_code_lacks, "hip 6+", "crashes bare") {
  int *out = new_output();
  FOR_EACH_BUILD(build) {
    if (!strcmp(build, "kpack")) continue; /* only HIP reads its code */
    const compiled_library *symbols = open_library(build).symbols;
    check_launch_fails(symbols->missing_kernel, out);
    CHECK_EQ(run_kernel(symbols->answer), ANSWER_A);
    check_no_function_crashes(symbols->missing_kernel, symbols->missing_variable, out);
    CHECK_EQ(count_messages("warn[kernel-not-found]", build, "host_only(int*)"), 1);
    CHECK_EQ(count_messages("warn[variable-not-found]", build, "host_only_variable"), 1);
  }
}

TEST(an_error_from_before_the_first_launch, "hip 7+") {
  need_two_devices();
  int *out = new_output();
  const compiled_library *symbols = open_library("plain").symbols;
  CHECK_OK(hipDeviceEnablePeerAccess(1, 0));
  CHECK_EQ(hipDeviceEnablePeerAccess(1, 0), hipErrorPeerAccessAlreadyEnabled);
  symbols->launch(out, NULL);
  CHECK_EQ(hipGetLastError(), hipErrorPeerAccessAlreadyEnabled);
  CHECK_OK(hipDeviceSynchronize());
  CHECK_EQ(*out, FILLED);
  CHECK_MESSAGE("warn[sticky-error]", "(704)", "pending before", "demo::fill<7>");
}

TEST(only_the_first_launch_can_be_refused, "hip 6+", "HIPSHIM_STICKY=fail") {
  int *out = new_output();
  const compiled_library *symbols = open_library("plain").symbols;
  CHECK_EQ(run_kernel(symbols->answer), ANSWER_A);
  CHECK_EQ(hipSetDevice(-1), hipErrorInvalidDevice);
  CHECK_EQ(launch_kernel(symbols->next, out, NULL), hipErrorInvalidDevice);
  CHECK_OK(launch_kernel(symbols->answer, out, NULL));
  CHECK_MESSAGE("warn[sticky-error]", "next(int*)");
}

TEST(pending_errors_can_be_ignored, "hip 6+", "HIPSHIM_STICKY=off", "passes bare") {
  int *out = new_output();
  const void *kernel = open_library("plain").symbols->answer;
  CHECK_EQ(hipSetDevice(-1), hipErrorInvalidDevice);
  CHECK_OK(launch_kernel(kernel, out, NULL));
  CHECK_OK(hipDeviceSynchronize());
}

static void check_temp_dir_is_named(const char *variable) {
  unsetenv("TMPDIR");
  unsetenv("TMP");
  setenv(variable, "no-such-directory", 1);
  open_library("plain");
  CHECK_EQ(count_messages("warn[bad-temp-dir]"), 0);
  CHECK_OK(hipInit(0));
  CHECK_EQ(count_messages("warn[bad-temp-dir]", variable, "no-such-directory"), 1);
}

TEST(a_bad_tmpdir_is_named_as_hip_starts) { check_temp_dir_is_named("TMPDIR"); }
TEST(a_bad_temp_is_named_as_hip_starts) { check_temp_dir_is_named("TEMP"); }

TEST(a_bad_tmpdir_is_named_before_a_load, "hip 6+", "AMD_COMGR_CACHE=0", "HIPSHIM_LAZY=auto") {
  setenv("TMPDIR", "no-such-directory", 1);
  CHECK(hipModuleLoadData(&(hipModule_t){0}, read_kernel("a.v2.zstd").bytes) != hipSuccess);
  CHECK_EQ(count_messages("warn[bad-temp-dir]", "TMPDIR"), 1);
}

TEST(a_variable_that_is_overridden_does_not_matter, "TEMP=no-such-directory", "TMPDIR=/tmp", "passes bare") {
  CHECK_EQ(run_kernel(open_library("plain").symbols->answer), ANSWER_A);
}

/* Registering by hand, as AITER does: the wrapper and the name do not outlive the call. */

enum { HIPF = 0x48495046, HIPK = 0x4b504948 };

void **__hipRegisterFatBinary(const void *wrapper);
void __hipUnregisterFatBinary(void **handle);
void __hipRegisterFunction(void **handle, const void *address, const char *, const char *name, unsigned,
                           void *, void *, void *, void *, void *);

static const char by_hand;

static void **register_by_hand(unsigned magic, image code) {
  struct {
    unsigned magic, version;
    void *image, *reserved;
  } wrapper = {magic, 1, code.bytes, NULL};
  char name[] = "answer";
  void **handle = __hipRegisterFatBinary(&wrapper);
  __hipRegisterFunction(handle, &by_hand, name, name, -1, NULL, NULL, NULL, NULL, NULL);
  explicit_bzero(&wrapper, sizeof wrapper);
  explicit_bzero(name, sizeof name);
  return handle;
}

TEST(valid_code_can_be_registered_by_hand, "passes bare") {
  new_output();
  for (int value = 1; value < 4; value++) {
    void **handle =
        register_by_hand(HIPF, set_answer(read_kernel(value % 2 ? "a.bundle" : "a.hsaco"), value));
    CHECK_EQ(run_kernel(&by_hand), value);
    __hipUnregisterFatBinary(handle);
  }
}

TEST(compressed_code_can_be_overwritten_after_its_registration, "hip 6+", "passes bare") {
  new_output();
  image code = read_kernel("a.v2.zstd"), other = read_kernel("other_arch.v2.zstd");
  register_by_hand(HIPF, code);
  memcpy(code.bytes, other.bytes, other.size < code.size ? other.size : code.size);
  CHECK_EQ(run_kernel(&by_hand), ANSWER_A);
}

static void check_refused_by_hand(unsigned magic, image code, const char *kind, const char *text) {
  int *out = new_output();
  void **handle = register_by_hand(magic, code);
  hipError_t (*function_by_symbol)(hipFunction_t *, const void *) = on_runtime_handle("hipGetFuncBySymbol");
  CHECK_EQ(function_by_symbol(&(hipFunction_t){0}, &by_hand), hipErrorInvalidDeviceFunction);
  CHECK_EQ(hipGetLastError(), hipErrorInvalidDeviceFunction);
  CHECK_EQ(count_messages(kind, "\"answer\"", "compiled_in_guards", text), 1);
  CHECK(launch_kernel(&by_hand, out, NULL) != hipSuccess);
  CHECK(hipGetLastError() != hipSuccess);
  __hipUnregisterFatBinary(handle);
}

TEST(truncated_code_by_hand, "hip 6+", "crashes bare") {
  static const char *const FILES[] = {"a.hsaco", "a.bundle", "a.v2.zstd"};
  for (size_t i = 0; i < COUNT_OF(FILES); i++) {
    context("%s", FILES[i]);
    image whole = read_kernel(FILES[i]);
    check_refused_by_hand(HIPF, before_guard_page(whole, whole.size * 7 / 8), "warn[truncated-image]",
                          "truncated");
  }
}

TEST(truncated_code_by_hand_that_zeros_follow, "hip 6+", "crashes bare on hip 7.2") {
  image code = read_kernel("a.bundle");
  memset(code.bytes + code.size - 1024, 0, 1024);
  check_refused_by_hand(HIPF, code, "warn[invalid-image]", "rebuild");
}

TEST(code_by_hand_for_another_gpu, "hip 6+") {
  static const char *const FILES[] = {"other_arch.hsaco", "other_arch.bundle", "other_arch.v2.zstd"};
  for (size_t i = 0; i < COUNT_OF(FILES); i++) {
    context("%s", FILES[i]);
    check_refused_by_hand(HIPF, read_kernel(FILES[i]), "warn[wrong-arch]", OTHER_ARCH);
  }
}

TEST(a_kpack_wrapper_on_a_runtime_without_kpack, "hip 6", "hip 7.2", "crashes bare") {
  check_refused_by_hand(HIPK, new_image(64), "warn[code-too-new]", "kpack");
}

TEST(an_unknown_wrapper, "hip 6+", "crashes bare on hip <7.14") {
  check_refused_by_hand(0x12345678, read_kernel("a.bundle"), "warn[invalid-image]", "format");
}
