/* Trouble with the process as a whole, and choosing which messages to see. */
#include <dlfcn.h>

#include "harness.h"

static void miss_and_fail_a_load(void) {
  hipModule_t module = load_path(KERNEL_PATH("a.hsaco"));
  hipFunction_t function;
  CHECK_EQ(hipModuleGetFunction(&function, module, "absent"), hipErrorNotFound);
  CHECK_EQ(hipModuleLoad(&module, "absent.hsaco"), hipErrorFileNotFound);
}

TEST(a_second_runtime_is_named_beside_the_first) {
  hipModule_t module = load_path(KERNEL_PATH("a.hsaco"));
  CHECK_EQ(count_messages("warn[two-runtimes]"), 0);

  /* As a Python wheel brings its own. */
  Dl_info first;
  CHECK(dladdr(dlsym(RTLD_DEFAULT, "hipMalloc"), &first));
  image copy = read_file(first.dli_fname);
  write_file("libamdhip64-of-a-wheel.so", copy.bytes, copy.size);
  CHECK(dlopen("./libamdhip64-of-a-wheel.so", RTLD_LAZY));

  CHECK_EQ(answer_of(load_path(KERNEL_PATH("b.hsaco"))), ANSWER_B);
  load(answering(1));
  CHECK_EQ(count_messages("warn[two-runtimes]", first.dli_fname, "libamdhip64-of-a-wheel.so"), 1);
  CHECK_EQ(answer_of(module), ANSWER_A);
}

TEST(one_message_can_be_chosen, "HIPSHIM_LOG=Kernel-Not-Found = info") {
  miss_and_fail_a_load();
  CHECK_MESSAGE("info[kernel-not-found]");
  CHECK_EQ(count_messages(""), 1);
}

TEST(a_misspelt_message_id_is_pointed_out, "HIPSHIM_LOG=kernel-not-fuond=info") {
  miss_and_fail_a_load();
  CHECK_MESSAGE("warn[bad-setting]", "kernel-not-fuond", "kernel-not-found");
  CHECK_EQ(count_messages(""), 1);
}

TEST(a_misspelt_level_is_pointed_out_once, "HIPSHIM_LOG=inof") {
  miss_and_fail_a_load();
  CHECK_MESSAGE("warn[bad-setting]", "inof", "did you mean info");
  CHECK_EQ(count_messages(""), 1);
}

TEST(a_runtime_that_is_only_probed_does_not_displace_the_linked_one) {
  Dl_info linked;
  CHECK(dladdr(dlsym(RTLD_DEFAULT, "hipMalloc"), &linked));
  image copy = read_file(linked.dli_fname);
  write_file("libamdhip64-probed.so", copy.bytes, copy.size);
  CHECK(dlsym(dlopen("./libamdhip64-probed.so", RTLD_LAZY), "hipModuleLoad"));
  CHECK_MESSAGE("info[active]", linked.dli_fname);
  CHECK_MESSAGE("warn[two-runtimes]");
  CHECK_EQ(answer_of(load_path(KERNEL_PATH("a.hsaco"))), ANSWER_A);
}

TEST(a_text_filter_sees_past_any_number_of_other_misses, "HIPSHIM_LOG=info/gemm") {
  hipModule_t module = load_path(KERNEL_PATH("a.hsaco"));
  hipFunction_t function;
  for (int i = 0; i < 50; i++) CHECK_EQ(hipModuleGetFunction(&function, module, "probe"), hipErrorNotFound);
  CHECK_EQ(hipModuleGetFunction(&function, module, "gemm"), hipErrorNotFound);
  CHECK_MESSAGE("info[kernel-not-found]", "gemm");
  CHECK_EQ(count_messages(""), 1);
}
