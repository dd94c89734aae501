/* What ROCm 7 adds. The names are our own, since the installed headers may or may not have HIP's. */
#ifndef ROCM7_H
#define ROCM7_H

#include "harness.h"

hipError_t last_call_error(void) __asm__("hipExtGetLastError");
hipError_t load_fat_binary(hipModule_t *, const void *) __asm__("hipModuleLoadFatBinary");
hipError_t count_functions(unsigned *, hipModule_t) __asm__("hipModuleGetFunctionCount");
hipError_t proc_address(const char *, void **, int, uint64_t, int *) __asm__("hipGetProcAddress");
hipError_t entry_point(const char *, void **, uint64_t, int *) __asm__("hipGetDriverEntryPoint");
hipError_t entry_point_spt(const char *, void **, uint64_t, int *) __asm__("hipGetDriverEntryPoint_spt");

/* These are weak because HIP 7.2 lacks them. */
__attribute__((weak)) hipError_t proc_address_spt(const char *, void **, int, uint64_t,
                                                  int *) __asm__("hipGetProcAddress_spt");
__attribute__((weak)) hipError_t set_kernel_attribute(int, int, hipFunction_t,
                                                      int) __asm__("hipKernelSetAttribute");

/* Checks both error slots, and leaves the lasting one as it is. */
#define CHECK_SLOTS(lasting, last_call)                                                                      \
  (CHECK_EQ(last_call_error(), last_call), CHECK_EQ(hipPeekAtLastError(), lasting))

/* A harmless failure that the program handles but never clears, as when a cache file is missing. */
static inline void miss_a_cache_file(void) {
  hipModule_t module;
  CHECK_EQ(hipModuleLoad(&module, "cache/missing.hsaco"), hipErrorFileNotFound);
}

#endif
