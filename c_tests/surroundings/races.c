/* A file that is rewritten, or a capture that begins, in the middle of a call. */
#include <fcntl.h>
#include <sys/mman.h>

#include "common.h"

static image a, b;

static void write_a(void) {
  a = read_kernel("large.hsaco");
  b = set_answer(read_kernel("large.hsaco"), ANSWER_B);
  write_file("code", a.bytes, a.size);
}

static void overwrite_with_b(void) {
  int file = open("code", O_WRONLY);
  CHECK_EQ(write(file, b.bytes, b.size), b.size);
  close(file);
}

static void empty_the_file(void) { CHECK_EQ(truncate("code", 0), 0); }

TEST(a_file_overwritten_during_its_load_gives_its_key_no_other_code) {
  write_a();
  trip_at("hipModuleLoadData", overwrite_with_b);
  CHECK_EQ(answer_of(load_path("code")), ANSWER_A);
  CHECK_EQ(answer_of(load(a)), ANSWER_A);
  CHECK_EQ(answer_of(load_path("code")), ANSWER_B);
}

TEST(a_mapping_overwritten_during_its_load_gives_its_key_no_other_code) {
  write_a();
  void *mapping = mmap(NULL, a.size, PROT_READ, MAP_SHARED, open("code", O_RDONLY), 0);
  trip_at("hipModuleLoadData", overwrite_with_b);
  CHECK_EQ(answer_of(load((image){mapping, a.size})), ANSWER_A);
  CHECK_EQ(answer_of(load(a)), ANSWER_A);
  CHECK_EQ(answer_of(load((image){mapping, a.size})), ANSWER_B);
}

static image flipping;
static void flip_to_b(void) { memcpy(flipping.bytes, b.bytes, b.size); }
static void flip_to_a(void) { memcpy(flipping.bytes, a.bytes, a.size); }

TEST(a_buffer_that_changes_and_changes_back_during_its_load_gives_its_key_no_other_code) {
  write_a();
  flipping = read_kernel("large.hsaco");
  trip_at("hipModuleLoadData", flip_to_b);
  trip_at("after hipModuleLoadData", flip_to_a);
  load(flipping);
  CHECK_EQ(memcmp(flipping.bytes, a.bytes, a.size), 0);
  CHECK_EQ(answer_of(load(a)), ANSWER_A);
}

TEST(a_file_emptied_during_its_load_runs_the_code_that_it_had) {
  write_a();
  trip_at("hipModuleLoadData", empty_the_file);
  CHECK_EQ(answer_of(load_path("code")), ANSWER_A);
}

static void write_half(void) { write_file("code", a.bytes, a.size / 2); }

TEST(a_file_seen_empty_or_missing_is_not_opened_by_the_runtime) {
  write_a();
  hipModule_t module;
  empty_the_file();
  trip_at("hipModuleLoad", write_half);
  CHECK_FAILS(hipModuleLoad(&module, "code"));
  CHECK_EQ(remove("code"), 0);
  trip_at("hipModuleLoad", write_half);
  CHECK_EQ(hipModuleLoad(&module, "code"), hipErrorFileNotFound);
  CHECK_EQ(access("code", R_OK), 0);
}

static flag may_begin, has_begun, may_end;

static void *capture(void *unused) {
  hipStream_t stream;
  hipGraph_t graph;
  CHECK_OK(hipStreamCreate(&stream));
  await_flag(&may_begin);
  CHECK_OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  raise_flag(&has_begun);
  await_flag(&may_end);
  CHECK_OK(hipStreamEndCapture(stream, &graph));
  return unused;
}

static void let_a_capture_begin(void) {
  raise_flag(&may_begin);
  await_flag(&has_begun);
}

static void unload_as_a_capture_begins(void) {
  CHECK_OK(hipModuleUnload(load(answering(1))));
  hipModule_t module = load(answering(2));
  pthread_t capturer = start_thread(capture);
  trip_at("hipModuleUnload", let_a_capture_begin);
  CHECK_OK(hipModuleUnload(module));
  CHECK(has_begun.is_raised);
  CHECK_OK(hipPeekAtLastError());
  raise_flag(&may_end);
  join_thread(capturer);
}

TEST(an_unload_that_races_the_start_of_a_capture_harms_neither) { unload_as_a_capture_begins(); }
TEST(an_eviction_that_races_the_start_of_a_capture_harms_neither, "HIPSHIM_KEEP=4K") {
  unload_as_a_capture_begins();
}
