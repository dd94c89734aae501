/* Extensions that each link HIP, in a program that does not. The second has a wheel's own copy. */
#include <dlfcn.h>
#include <unistd.h>

#include "harness.h"
#include "library.h"

static void *open_extension(const char *path, int flags) {
  void *extension = dlopen(path, RTLD_NOW | flags);
  if (!extension) fail_at(__FILE__, __LINE__, "%s", dlerror());
  return extension;
}

static void *open_companion(const char *suffix, int flags) {
  char path[4096] = {0};
  CHECK(readlink("/proc/self/exe", path, sizeof path - 16) > 0);
  return open_extension(strcat(path, suffix), flags);
}

static void *open_system_extension(int flags) { return open_companion(".extension", flags); }

static const char *runtime_of(void *extension) {
  Dl_info runtime;
  CHECK(dladdr(dlsym(extension, "hipMalloc"), &runtime));
  return runtime.dli_fname;
}

static void *open_wheel_extension(void *system) {
  image copy = read_file(runtime_of(system));
  write_file("libamdhip64-wheel.so", copy.bytes, copy.size);
  return open_extension(LIBRARY_DIR "/libwheel.so", RTLD_LOCAL);
}

static void check_runs(void *extension) {
  int (*run_both_kinds)(const char *) = dlsym(extension, "run_both_kinds");
  CHECK_EQ(run_both_kinds(KERNEL_PATH("a.hsaco")), FILLED + ANSWER_A);
}

static void *use_both(void) {
  void *system = open_system_extension(RTLD_LOCAL);
  check_runs(system);
  void *wheel = open_wheel_extension(system);
  CHECK(dlsym(wheel, "hipMalloc") != dlsym(system, "hipMalloc"));
  for (int round = 0; round < 2; round++) {
    check_runs(wheel);
    check_runs(system);
  }
  CHECK_EQ(dlclose(wheel), 0);
  check_runs(system);
  return system;
}

TEST(a_local_runtime_has_binaries_held_back, "hip 6+") {
  check_runs(open_system_extension(RTLD_LOCAL));
  void *late = open_companion(".compressed", RTLD_LOCAL);
  int (*parsed_binaries)(void) = dlsym(late, "parsed_binaries");
  CHECK_EQ(parsed_binaries(), 0);
  check_runs(late);
  CHECK_EQ(parsed_binaries(), 1);
}

TEST(each_extension_reaches_its_own_runtime) {
  const char *first = runtime_of(use_both());
  CHECK_EQ(count_messages("warn[two-runtimes]", first, "libamdhip64-wheel.so"), 1);
}

TEST(an_extension_with_no_fat_binary_reaches_its_own_runtime, "passes bare") {
  void *system = open_system_extension(RTLD_LOCAL);
  check_runs(system);
  image copy = read_file(runtime_of(system));
  write_file("libamdhip64-wheel.so", copy.bytes, copy.size);
  int (*use_a_stream)(void) =
      dlsym(open_extension(LIBRARY_DIR "/libstream_wheel.so", RTLD_LOCAL), "use_a_stream");
  CHECK_OK(use_a_stream());
  (void)count_messages("warn[two-runtimes]");
}

TEST(each_extension_reaches_its_own_runtime_when_the_shim_is_disabled, "HIPSHIM_DISABLE=1", "passes bare") {
  use_both();
  (void)count_messages("warn[two-runtimes]");
}

TEST(a_global_runtime_takes_the_calls_of_later_extensions, "passes bare") {
  void *system = open_system_extension(RTLD_LOCAL);
  CHECK(dlopen(runtime_of(system), RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD));
  check_runs(open_wheel_extension(system));
  check_runs(system);
  (void)count_messages("warn[two-runtimes]");
}

TEST(a_global_runtime_leaves_earlier_extensions_alone, "passes bare") {
  void *system = open_system_extension(RTLD_LOCAL);
  void *wheel = open_wheel_extension(system);
  CHECK(dlopen(runtime_of(wheel), RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD));
  check_runs(system);
  check_runs(wheel);
  (void)count_messages("warn[two-runtimes]");
}
