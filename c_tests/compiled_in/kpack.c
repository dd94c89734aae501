/* Linked into a library, whose fat binaries it replaces with references to the archives of kpack.py. */
#include <stdint.h>

/* MessagePack: a map of two entries, the second of which is a list of one path. */
static const char REFERENCE[] = "\x82\xab"
                                "kernel_name\xa7"
                                "library\xb2"
                                "kpack_search_paths\x91\xb7"
                                "library_@GFXARCH@.kpack";

static const struct {
  uint32_t magic, version;
  const char *reference;
  uintptr_t index;
} WRAPPERS[] = {{0x4b504948, 1, REFERENCE, 0}, {0x4b504948, 1, REFERENCE, 1}};

const void *wrapper_in_place_of(unsigned index) { return &WRAPPERS[index]; }
