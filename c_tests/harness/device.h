/* Modules, launches and the device's counters. Include harness.h. Each of these fails the case on an error.
 */
#ifndef DEVICE_H
#define DEVICE_H

#include "images.h"
#include "simgpu.h"

/* The runtime's own function, past the shim: it has a symbol version, and the shim's has none. */
#define BARE(function) ((__typeof__(function) *)bare_function(#function))
void *bare_function(const char *name);

/* What the runtime answers to bytes that it does not recognise, and the shim to an image that it refuses. */
hipError_t invalid_image_error(void);

/* What a missed kernel leaves for hipGetLastError: hipErrorNotFound, or nothing from HIP 7.14 on. Asking does
 * not touch this thread's last error. */
hipError_t error_left_by_a_miss(void);

/* The latest call missed a kernel, and the last error shows it as it does bare. This reads the error. */
#define CHECK_MISS_IS_RECORDED() check_miss_is_recorded(__FILE__, __LINE__)
void check_miss_is_recorded(const char *file, int line);

hipModule_t load(image code);
hipModule_t load_path(const char *path);
hipFunction_t function_of(hipModule_t module, const char *name);
/* kernel_NUMBER of a generated module, which writes that number. */
hipFunction_t numbered(hipModule_t module, int number);

/* Kernels take one `int *`. run() launches one on the current device and returns what it wrote. */
void launch(hipFunction_t function, int *device_out, hipStream_t stream);
int run(hipFunction_t function);
int answer_of(hipModule_t module);                 /* runs its kernel `answer` */
void replay(hipGraph_t graph, hipStream_t stream); /* instantiates it, launches it and waits */
int read_device_int(const void *device_address);
void write_device_int(void *device_address, int value);

int hip_major(void);
int hip_minor(void);
bool hip_at_least(int major, int minor);
void need_two_devices(void); /* or skips the case */

/* The counters below are the simulated GPU's, so on real hardware they skip the case.
 * start_counting() lets HIP load its own code on every device, and counts from there. */
bool simulated(void);
void start_counting(void);
simgpu_counters counters(void);
uint64_t real_loads(void);

/* Code objects on the devices. HIP holds on to the last launched one, so this launches another first,
 * which before HIP 7 clears the thread's last error, and must not happen during a capture. */
uint64_t live_code(void);

#endif
