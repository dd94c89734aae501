/* Usage: client CODE_OBJECT PLUGIN, with the shim and then later_preload.so preloaded. */
#include <pthread.h>
#include <unistd.h>

#include "check.h"

static char image[1 << 16];

static void lookups_on_hips_handle_reach_the_shim(void) {
  void *hip = dlopen("libamdhip64.so.6", RTLD_NOW);
  __typeof__(hipModuleLoadData) *load = dlsym(hip, "hipModuleLoadData");
  CHECK(load && !dlerror());
  CHECK(!dlsym(hip, "hipModuleGetTexRef") && dlerror());

  hipModule_t first, second;
  CHECK(load(&first, image) == hipSuccess && hipModuleLoadData(&second, image) == hipSuccess);
  CHECK(stub.loads == 1 && first != second);
  CHECK(hipModuleUnload(first) == hipSuccess && stub.live == 1);
  CHECK(hipModuleUnload(second) == hipSuccess && stub.live == 0);
}

static void a_later_preload_finds_what_it_wraps(void) {
  CHECK(getppid() > 0);
  CHECK(*(int *)dlsym(RTLD_DEFAULT, "wrapped_calls") == 1);
}

/* The last three go on the stack. */
static void a_launch_keeps_its_arguments(void) {
  CHECK(hipModuleLaunchKernel((void *)1, 2, 3, 4, 5, 6, 7, 8, (void *)9, (void *)10, (void *)11) ==
        hipSuccess);
  for (uintptr_t i = 0; i < 11; i++) CHECK(stub.arguments[i] == i + 1);
}

static void exit_thread(void) { pthread_exit(NULL); }
static void note_cleanup(void *ran) { *(bool *)ran = true; }

static void *load_with_cleanup(void *ran) {
  hipModule_t module;
  pthread_cleanup_push(note_cleanup, ran);
  hipModuleLoadData(&module, image);
  pthread_cleanup_pop(false);
  return NULL;
}

static void unwinding_passes_through_a_load(void) {
  pthread_t thread;
  bool cleanup_ran = false;
  stub.during_load = exit_thread;
  CHECK(pthread_create(&thread, NULL, load_with_cleanup, &cleanup_ran) == 0);
  CHECK(pthread_join(thread, NULL) == 0 && cleanup_ran);
  stub.during_load = NULL;
}

int main(int argc, char **argv) {
  CHECK(argc == 3);
  FILE *file = fopen(argv[1], "rb");
  CHECK(file);
  size_t size = fread(image, 1, sizeof image, file);

  lookups_on_hips_handle_reach_the_shim();
  a_later_preload_finds_what_it_wraps();
  a_launch_keeps_its_arguments();
  unwinding_passes_through_a_load();

  void (*check_in_plugin)(const char *, const void *, size_t) =
      dlsym(dlopen(argv[2], RTLD_NOW | RTLD_LOCAL), "check_in_plugin");
  CHECK(check_in_plugin);
  check_in_plugin(argv[1], image, size);
  puts("passed");
  return 0;
}
