/* A kernel that is not there. */
#include <dlfcn.h>
#include <sys/mman.h>

#include "harness.h"
#include "vendor_blas.h"

#define NOT_FOUND "info[kernel-not-found]"
#define STALE "info[stale-buffer]"

static void miss(hipModule_t module, const char *name) {
  hipFunction_t function;
  CHECK_EQ(hipModuleGetFunction(&function, module, name), hipErrorNotFound);
  CHECK_MISS_IS_RECORDED(); /* explaining must not erase it */
}

static void misspell_in(const char *kernel_file) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s", KERNEL_DIR, kernel_file);
  context("%s", kernel_file);
  miss(load_path(path), "anwser");
  CHECK_MESSAGE(NOT_FOUND, "\"anwser\"", kernel_file, "\"answer\"");
}

TEST(a_miss_names_the_file_and_the_nearest_name) {
  misspell_in("a.hsaco");
  misspell_in("b.bundle");
  misspell_in("large.hsaco");
}

TEST(a_miss_sees_into_a_compressed_bundle, "hip 6+") { misspell_in("large.v2.zstd"); }

TEST(a_miss_is_explained_without_a_real_load, "HIPSHIM_LAZY=on") {
  start_counting();
  misspell_in("a.hsaco");
  CHECK_EQ(real_loads(), 0);
}

TEST(a_miss_names_the_library_that_loaded_from_memory) {
  image code = read_kernel("large.hsaco");
  hipModule_t module = vendor_load(code.bytes);
  memset(code.bytes, 0, code.size);
  miss(module, "Answer");
  CHECK_MESSAGE(NOT_FOUND, "libvendor_blas.so", "\"answer\"");
}

TEST(the_nearest_names_are_few) {
  miss(load_path(KERNEL_PATH("many.hsaco")), "kernel_377x");
  CHECK_MESSAGE(NOT_FOUND, "\"kernel_377\"");
  CHECK_EQ(count_messages(NOT_FOUND, "\"kernel_12\""), 0);
}

TEST(a_mangled_match_is_pointed_out) {
  hipModule_t module = load_path(KERNEL_PATH("mangled.hsaco"));
  miss(module, "saxpy");
  CHECK_MESSAGE(NOT_FOUND, "\"saxpy\"", "_Z5saxpyPi", "extern \"C\"");
  miss(module, "scale");
  CHECK_MESSAGE(NOT_FOUND, "\"scale\"", "_ZN4blas5scaleIiEEvPT_", "C++");
  miss(module, "blas::scale<int>");
  CHECK_MESSAGE(NOT_FOUND, "\"blas::scale<int>\"", "_ZN4blas5scaleIiEEvPT_", "C++");
}

TEST(a_miss_names_the_live_module_that_has_the_kernel) {
  hipModule_t asked = load_path(KERNEL_PATH("a.hsaco")), other = load_path(KERNEL_PATH("b.hsaco"));
  miss(asked, "helper");
  CHECK_MESSAGE(NOT_FOUND, "\"helper\"", "a.hsaco", "b.hsaco", "HIPSHIM_FALLBACK");

  CHECK_OK(hipModuleUnload(other));
  miss(asked, "helper");
  CHECK_EQ(count_messages(NOT_FOUND, "b.hsaco"), 1);
}

TEST(a_hostile_name_stays_on_one_line) {
  miss(load_path(KERNEL_PATH("a.hsaco")), "x\nhipshim: warn[forged]: \x1b[2J\xff");
  CHECK_MESSAGE(NOT_FOUND, "forged", "a.hsaco");
  CHECK_EQ(count_messages("", "\x1b"), 0);
}

/* Loads A from a buffer, then puts B there, as a program whose cache is keyed by address would. */
static hipModule_t load_then_overwrite(const char *first, image *buffer) {
  image a = read_kernel(first), b = read_kernel("b.hsaco");
  *buffer = new_image(a.size + b.size);
  memcpy(buffer->bytes, a.bytes, a.size);
  hipModule_t module = load(*buffer);
  memcpy(buffer->bytes, b.bytes, b.size);
  return module;
}

TEST(a_stale_buffer_is_recognised) {
  image buffer;
  miss(load_then_overwrite("a.hsaco", &buffer), "helper");
  char address[32];
  snprintf(address, sizeof address, "%p", (void *)buffer.bytes);
  CHECK_MESSAGE(STALE, "\"helper\"", address);

  miss(load_then_overwrite("large.hsaco", &buffer), "helper");
  CHECK_EQ(count_messages(STALE), 2);
}

TEST(a_second_loads_stale_buffer_is_recognised) {
  hipModule_t first = load(read_kernel("a.hsaco"));
  image buffer;
  miss(load_then_overwrite("a.hsaco", &buffer), "helper");
  CHECK_EQ(count_messages(STALE), 1);
  miss(first, "helper");
  CHECK_EQ(count_messages(STALE), 1);
}

TEST(a_buffer_is_not_stale_if_its_new_code_was_loaded) {
  image buffer;
  hipModule_t module = load_then_overwrite("a.hsaco", &buffer);
  hipModule_t newer = load(buffer);
  miss(module, "helper");
  CHECK_OK(hipModuleUnload(newer));
  miss(module, "helper");
  CHECK_EQ(count_messages(STALE), 0);
  CHECK_EQ(count_messages(NOT_FOUND), 2);
}

TEST(a_buffer_is_not_stale_if_its_new_code_lacks_the_kernel) {
  image buffer;
  miss(load_then_overwrite("a.hsaco", &buffer), "nowhere");
  CHECK_EQ(count_messages(STALE), 0);
  CHECK_MESSAGE(NOT_FOUND, "\"nowhere\"");
}

TEST(a_buffer_that_is_gone_is_not_read) {
  image code = read_kernel("a.hsaco");
  void *buffer = mmap(NULL, code.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  hipModule_t module = load((image){memcpy(buffer, code.bytes, code.size), code.size});
  CHECK_EQ(mprotect(buffer, code.size, PROT_NONE), 0);
  miss(module, "helper");
  CHECK_MESSAGE(NOT_FOUND, "\"helper\"");
}

static void probe_as_a_blas_does(void) {
  hipModule_t without = load_path(KERNEL_PATH("a.hsaco")), with = load_path(KERNEL_PATH("many.hsaco"));
  for (int number = 1; number < 400; number++) {
    char name[32];
    hipFunction_t function;
    snprintf(name, sizeof name, "kernel_%d", number);
    CHECK_EQ(hipModuleGetFunction(&function, without, name), hipErrorNotFound);
    CHECK_EQ(run(function_of(with, name)), number);
  }
}

TEST(probing_is_silent_by_default, "HIPSHIM_LOG=warn") {
  probe_as_a_blas_does();
  CHECK_EQ(count_messages(""), 0);
}

TEST(probing_leaves_lines_for_a_typo) {
  probe_as_a_blas_does();
  CHECK_EQ(count_messages(NOT_FOUND), 5);
  misspell_in("b.hsaco");
}

TEST(probing_among_many_modules_uses_up_the_lines_that_bound_the_search) {
  for (int i = 0; i < 400; i++) load(answering(i));
  probe_as_a_blas_does();
  CHECK_EQ(count_messages(NOT_FOUND), 20);
}

TEST(a_large_image_is_read_once_for_all_its_misses, "hip 6+") {
  image code = read_kernel("large.v2.zstd");
  write_file("large", code.bytes, code.size);
  hipModule_t module = load_path("large");
  miss(module, "anwser");
  CHECK_EQ(remove("large"), 0);
  miss(module, "answre");
  CHECK_MESSAGE(NOT_FOUND, "\"answre\"", "\"answer\"");
}

TEST(the_probes_of_amds_libraries_are_silent) {
  __typeof__(vendor_load) *load_as_rocblas = dlsym(dlopen(FAKE_ROCBLAS, RTLD_NOW), "vendor_load");
  hipModule_t without = load_as_rocblas(read_kernel("a.hsaco").bytes);
  load_as_rocblas(read_kernel("b.hsaco").bytes);
  miss(without, "helper");
  CHECK_EQ(count_messages(NOT_FOUND), 0);
  miss(without, "nowhere");
  CHECK_MESSAGE(NOT_FOUND, "\"nowhere\"", "rocblas");
}
