/* A load that fails. */
#include "harness.h"
#include "vendor_blas.h"

#define DEVICE_TARGET "gfx90a:sramecc+:xnack-"

static void fail_to_load(const char *path) {
  hipModule_t module;
  hipError_t code = hipModuleLoad(&module, path);
  CHECK(code != hipSuccess);
  CHECK_EQ(hipGetLastError(), code); /* explaining must not erase it */
}

/* HIP 5 would abort on such a bundle, so there the shim refuses it, and warns. */
static const char *wrong_bundle(void) { return hip_major() == 5 ? "warn[wrong-arch]" : "info[wrong-arch]"; }

TEST(a_wrong_processor_is_shown_beside_the_devices) {
  fail_to_load(KERNEL_PATH("other_arch.hsaco"));
  CHECK_MESSAGE("info[wrong-arch]", "other_arch.hsaco", OTHER_ARCH, THIS_ARCH);
  fail_to_load(KERNEL_PATH("other_arch.bundle"));
  CHECK_MESSAGE(wrong_bundle(), "other_arch.bundle", OTHER_ARCH, THIS_ARCH);
}

TEST(a_compressed_bundles_targets_are_shown, "hip 6+") {
  CHECK(!vendor_load(read_kernel("other_arch.v2.zstd").bytes));
  CHECK_MESSAGE("info[wrong-arch]", "libvendor_blas.so", OTHER_ARCH, THIS_ARCH);
}

TEST(a_wrong_feature_is_shown_beside_the_devices) {
  if (!simulated()) skip("needs a device that is " DEVICE_TARGET);
  fail_to_load(KERNEL_PATH("xnack_on.hsaco"));
  CHECK_MESSAGE("info[wrong-arch]", "gfx90a:xnack+", DEVICE_TARGET);
  fail_to_load(KERNEL_PATH("sramecc_off.hsaco"));
  CHECK_MESSAGE("info[wrong-arch]", "gfx90a:sramecc-", DEVICE_TARGET);
  fail_to_load(KERNEL_PATH("xnack_on.bundle"));
  CHECK_MESSAGE(wrong_bundle(), "xnack_on.bundle", "gfx90a:xnack+", DEVICE_TARGET);
}

TEST(trying_variants_in_turn_is_silent_by_default, "HIPSHIM_LOG=warn") {
  fail_to_load(KERNEL_PATH("other_arch.hsaco"));
  fail_to_load("absent.hsaco");
  CHECK_EQ(answer_of(load_path(KERNEL_PATH("a.hsaco"))), ANSWER_A);
  CHECK_EQ(count_messages(""), 0);
}

TEST(code_that_is_too_new_names_both_versions, "hip 5") {
  fail_to_load(KERNEL_PATH("version5.hsaco"));
  CHECK_MESSAGE("info[code-too-new]", "version5.hsaco", "version 5", "5.2", "-mcode-object-version=4");
}

TEST(a_missing_file_is_named) {
  fail_to_load("cache/absent.hsaco");
  CHECK_MESSAGE("info[load-failed]", "cache/absent.hsaco", "No such file");
}

TEST(a_full_device_is_told_from_a_wrong_target, "SIMGPU_CODE_MB=2", "HIPSHIM_LOG=warn") {
  if (!simulated()) skip("would fill a real device");
  int live = 1;
  load(answering(0));
  while (vendor_load(answering(live).bytes)) CHECK(++live < 10000);
  char count[32];
  snprintf(count, sizeof count, "%d modules", live);
  CHECK_MESSAGE("warn[out-of-modules]", "full", count, "libvendor_blas.so");
}

TEST(an_unread_error_names_the_call_that_left_it, "HIPSHIM_LOG=warn") {
  hipModule_t module = load_path(KERNEL_PATH("a.hsaco")), absent;
  CHECK_EQ(hipModuleLoad(&absent, "cache/absent.hsaco"), hipErrorFileNotFound);
  CHECK_EQ(answer_of(module), ANSWER_A);
  CHECK_MESSAGE("warn[sticky-error]", "hipErrorFileNotFound", "hipModuleLoad", "\"answer\"");
}
