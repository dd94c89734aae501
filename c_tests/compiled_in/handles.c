/* Linked into each library, with --wrap, to see what the runtime has made of its fat binaries. */
#include <stddef.h>

static void **handles[8];
static size_t handle_count;

__attribute__((weak, visibility("hidden"))) const void *wrapper_in_place_of(unsigned index);

void **__real___hipRegisterFatBinary(const void *wrapper);
void **__wrap___hipRegisterFatBinary(const void *wrapper) {
  if (wrapper_in_place_of) wrapper = wrapper_in_place_of(handle_count);
  void **handle = __real___hipRegisterFatBinary(wrapper);
  handles[handle_count++] = handle; /* also keeps the call above from becoming a jump */
  return handle;
}

/* A handle is the address of a pointer that is null until the runtime has parsed the binary. */
int parsed_binaries(void) {
  int parsed = 0;
  for (size_t i = 0; i < handle_count; i++) parsed += handles[i] && *handles[i];
  return parsed;
}

void **first_handle(void) { return handles[0]; }
