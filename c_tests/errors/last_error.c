/* What the shim answers by itself leaves the code and the last error that the runtime would. */
#include "harness.h"

typedef struct {
  hipError_t code;
  hipError_t last;
} outcome;

static outcome observe(hipError_t code) { return (outcome){code, hipGetLastError()}; }

static void leave_an_error(void) { CHECK_EQ(hipSetDevice(-1), hipErrorInvalidDevice); }

/* Makes both calls, each with and without an older error pending. */
#define CHECK_ALIKE(shimmed_call, bare_call)                                                                 \
  for (int pending = 0; pending < 2; pending++) {                                                            \
    context("%s, %s error pending", #shimmed_call, pending ? "an" : "no");                                   \
    if (pending) leave_an_error();                                                                           \
    outcome shimmed = observe(shimmed_call);                                                                 \
    if (pending) leave_an_error();                                                                           \
    outcome bare = observe(bare_call);                                                                       \
    CHECK_EQ(shimmed.code, bare.code);                                                                       \
    CHECK_EQ(shimmed.last, bare.last);                                                                       \
  }

TEST(shared_loads_and_unloads_leave_the_last_error_as_bare_ones_do, "HIPSHIM_STICKY=off") {
  start_counting();
  image code = read_kernel("a.hsaco");
  load(code);
  hipModule_t ours[2], theirs[2];
  CHECK_ALIKE(hipModuleLoadData(&ours[pending], code.bytes),
              BARE(hipModuleLoadData)(&theirs[pending], code.bytes));
  CHECK_ALIKE(hipModuleUnload(ours[pending]), BARE(hipModuleUnload)(theirs[pending]));
  CHECK_ALIKE(hipModuleLoad(ours, KERNEL_PATH("a.hsaco")),
              BARE(hipModuleLoad)(theirs, KERNEL_PATH("a.hsaco")));
  CHECK_EQ(real_loads(), 1 + 4); /* the four bare ones */
}

static void check_lookups_alike(hipModule_t ours, hipModule_t theirs) {
  const char *names[] = {"answer", "absent", "", NULL};
  hipFunction_t function;
  hipDeviceptr_t address;
  size_t size;
  textureReference *texture;
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    const char *name = names[i];
    CHECK_ALIKE(hipModuleGetFunction(&function, ours, name),
                BARE(hipModuleGetFunction)(&function, theirs, name));
    CHECK_ALIKE(hipModuleGetFunction(NULL, ours, name), BARE(hipModuleGetFunction)(NULL, theirs, name));
    CHECK_ALIKE(hipModuleGetGlobal(&address, &size, ours, name),
                BARE(hipModuleGetGlobal)(&address, &size, theirs, name));
    CHECK_ALIKE(hipModuleGetGlobal(NULL, NULL, ours, name),
                BARE(hipModuleGetGlobal)(NULL, NULL, theirs, name));
    CHECK_ALIKE(hipModuleGetTexRef(&texture, ours, name), BARE(hipModuleGetTexRef)(&texture, theirs, name));
  }
}

TEST(live_and_unloaded_handles_leave_the_last_error_as_bare_ones_do, "HIPSHIM_STICKY=off") {
  image code = read_kernel("a.hsaco");
  hipModule_t ours[] = {load(code), load(code)};
  hipModule_t keeper = load(code);
  hipModule_t theirs;
  CHECK_OK(BARE(hipModuleLoadData)(&theirs, code.bytes));
  for (int i = 0; i < 2; i++) check_lookups_alike(ours[i], theirs);

  CHECK_OK(BARE(hipModuleUnload)(theirs));
  for (int i = 0; i < 2; i++) {
    CHECK_OK(hipModuleUnload(ours[i]));
    check_lookups_alike(ours[i], theirs);
    CHECK_ALIKE(hipModuleUnload(ours[i]), BARE(hipModuleUnload)(theirs));
  }
  CHECK_MESSAGE("warn[double-unload]");
  CHECK_EQ(answer_of(keeper), ANSWER_A);
}

TEST(a_refused_image_fails_like_unrecognised_bytes) {
  image truncated = before_guard_page(read_kernel("a.hsaco"), 1000);
  hipModule_t module;
  CHECK_ALIKE(hipModuleLoadData(&module, truncated.bytes),
              BARE(hipModuleLoadData)(&module, "unrecognised bytes"));
  CHECK_MESSAGE("warn[truncated-image]");
}
