/* A user of hipshim 0.1 that calls every function of its header. Usage: program A.hsaco B.hsaco
 * Both files have a kernel `answer`, and B alone has `helper`. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HIPSHIM_NO_HIP_HEADERS
#include "hipshim.h"

hipError_t hipGetLastError(void);
hipError_t hipMalloc(void **block, size_t size);
hipError_t hipFree(void *block);

#define EXPECT(condition) ((condition) ? (void)0 : give_up(__LINE__, #condition))
#define OK(call) EXPECT((call) == hipSuccess)

/* Declares a struct for the library to fill. It must not write past the end, however its own has grown. */
#define FENCED(type, name)                                                                                   \
  struct {                                                                                                   \
    type value;                                                                                              \
    unsigned char fence[256];                                                                                \
  } name;                                                                                                    \
  memset(&name, UNTOUCHED, sizeof name);                                                                     \
  name.value.struct_size = sizeof(type)
#define FENCE_STANDS(name)                                                                                   \
  EXPECT(name.fence[0] == UNTOUCHED && memcmp(name.fence, name.fence + 1, sizeof name.fence - 1) == 0)

enum { UNTOUCHED = 0xa5 };

static char image[1 << 16];
static size_t size;

static void give_up(int line, const char *condition) {
  fprintf(stderr, "program.c:%d: %s\n", line, condition);
  exit(EXIT_FAILURE);
}

static void use_modules(void) {
  hipModule_t first, second, own;
  OK(hipModuleLoadData(&first, image));
  OK(hipshim_module_load(&second, image, size, 0));
  OK(hipshim_module_load(&own, image, 0, HIPSHIM_LOAD_PRIVATE));

  FENCED(hipshim_key, key);
  OK(hipshim_content_key(image, size, &key.value));
  FENCE_STANDS(key);
  EXPECT(key.value.length == size);

  FENCED(hipshim_info, info);
  OK(hipshim_module_info(second, &info.value));
  FENCE_STANDS(info);
  EXPECT(info.value.length == size && info.value.holders == 2 && info.value.device == 0);
  EXPECT(info.value.hash_low == key.value.hash_low && info.value.hash_high == key.value.hash_high);
  EXPECT(info.value.sharing == HIPSHIM_SHARING_YES && info.value.on_device && !info.value.pinned);
  OK(hipshim_module_info(own, &info.value));
  EXPECT(info.value.sharing == HIPSHIM_SHARING_PRIVATE && info.value.holders == 1);

  hipFunction_t function;
  OK(hipModuleGetFunction(&function, second, "answer"));
  EXPECT(hipModuleGetFunction(&function, second, "absent") == hipErrorNotFound);
  EXPECT(strstr(hipshim_last_message(), "kernel-not-found: ") == hipshim_last_message());
  OK(hipModuleUnload(second));
  EXPECT(hipshim_module_load(&second, image, size / 2, 0) != hipSuccess);
  EXPECT(strstr(hipshim_last_message(), "truncated-image: ") == hipshim_last_message());
  OK(hipModuleGetFunction(&function, first, "answer")); /* with that error unread */
  (void)hipGetLastError();

  FENCED(hipshim_stats, stats);
  OK(hipshim_get_stats(&stats.value));
  FENCE_STANDS(stats);
  EXPECT(stats.value.loads == 3 && stats.value.real_loads == 2 && stats.value.shared_loads == 1);
  EXPECT(stats.value.failed_loads == 1 && stats.value.unloads == 1 && stats.value.real_unloads == 0);
  EXPECT(stats.value.live_handles == 2 && stats.value.live_modules == 2 && stats.value.sticky_errors == 1);
  EXPECT(stats.value.live_bytes == 2 * size && stats.value.bytes_saved == size);
}

static void use_rotation(const char *path_of_b) {
  hipshim_rotation *rotation;
  OK(hipshim_rotation_create(&rotation, 3));
  OK(hipshim_rotation_add(rotation, image, size, 0));
  OK(hipshim_rotation_add_file(rotation, path_of_b, HIPSHIM_ROTATE_BASE_ONLY));
  hipFunction_t base, rotated;
  OK(hipshim_rotation_get_function(rotation, 0, "answer", &base));
  OK(hipshim_rotation_get_function(rotation, 2, "answer", &rotated));
  EXPECT(base != rotated);
  OK(hipshim_rotation_get_function(rotation, 2, "helper", &rotated));

  FENCED(hipshim_rotation_stats, stats);
  OK(hipshim_rotation_get_stats(rotation, &stats.value));
  FENCE_STANDS(stats);
  EXPECT(stats.value.slots == 3 && stats.value.images == 2);
  EXPECT(stats.value.copies == 4 && stats.value.fallbacks == 1);
  OK(hipshim_rotation_destroy(rotation));
}

static hipError_t allocate(void *regions, size_t bytes, void **out) {
  ++*(int *)regions;
  return hipMalloc(out, bytes);
}

static void deallocate(void *regions, void *region, size_t bytes) {
  --*(int *)regions;
  EXPECT(bytes > 0);
  OK(hipFree(region));
}

static void use_scratch(void) {
  int regions = 0;
  FENCED(hipshim_allocator, backing); /* a later library must not take the fence for new fields */
  backing.value = (hipshim_allocator){sizeof backing.value, &regions, allocate, deallocate};
  hipshim_scratch *scratch;
  OK(hipshim_scratch_create(&scratch, &backing.value, 0));
  void *small, *large;
  OK(hipshim_scratch_alloc(scratch, 1, NULL, &small));
  OK(hipshim_scratch_alloc(scratch, 1000, NULL, &large));
  OK(hipshim_scratch_free(scratch, small, NULL));

  FENCED(hipshim_scratch_stats, stats);
  OK(hipshim_scratch_get_stats(scratch, &stats.value));
  FENCE_STANDS(stats);
  EXPECT(regions > 0 && stats.value.regions == (uint64_t)regions && stats.value.blocks == 1);
  EXPECT(stats.value.used_bytes == 1024 && stats.value.peak_used_bytes == 1280);
  EXPECT(stats.value.allocations == 2 && stats.value.backing_allocations == (uint64_t)regions);
  OK(hipshim_scratch_free(scratch, large, NULL));
  OK(hipshim_scratch_trim(scratch));
  EXPECT(regions == 0);
  OK(hipshim_scratch_destroy(scratch));
}

int main(int argc, char **argv) {
  unsigned major;
  OK(hipshim_version(&major, NULL, NULL));
  EXPECT(major == 0 && argc == 3);
  FILE *file = fopen(argv[1], "rb");
  EXPECT(file);
  size = fread(image, 1, sizeof image, file);
  fclose(file);

  use_modules();
  use_rotation(argv[2]);
  use_scratch();
  return EXIT_SUCCESS;
}
