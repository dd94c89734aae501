/* LD_PRELOAD this to give the real ROCr (libhsa-runtime64) one mock GPU, with no kernel driver.
 *
 * Inside this process only, it answers for the driver's sysfs topology, /dev/kfd, the render node
 * and a few libdrm calls. The card has a large BAR, so "device memory" is plain memory that a test
 * can read. Queue packets are retired, but no kernel runs. MOCK_KFD_PROCESSOR names the processor; gfx90a by
 * default. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>
#include <linux/kfd_ioctl.h>
#include <linux/kfd_sysfs.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "../simgpu/simgpu.h"

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))
#define GPU_ID 4242
#define MEMORY_BYTES (16ull << 30)

__attribute__((constructor)) static void configure_rocr(void) {
  setenv("HSA_CO_DMACOPY_SIZE", "2147483647", 1); /* above this (1 MiB) the loader copies with a kernel */
  setenv("HSA_DISABLE_IMAGE", "1", 1);            /* image support aborts without a real chip's identity */
}

/* ---- The topology: node 0 is the host, node 1 the GPU. ---- */

static const char *in_topology(const char *path) {
  static const char root[] = "/sys/devices/virtual/kfd/kfd/topology/";
  return strncmp(path, root, sizeof root - 1) ? NULL : path + sizeof root - 1;
}

__attribute__((format(printf, 1, 2))) static FILE *text(const char *format, ...) {
  FILE *file = fmemopen(NULL, 4096, "w+");
  if (!file) return NULL;
  va_list args;
  va_start(args, format);
  vfprintf(file, format, args);
  va_end(args);
  rewind(file);
  return file;
}

static FILE *gpu_properties(void) {
  /* A name is "gfx", the major version in decimal, then one hex digit each of minor and stepping. */
  const char *gfx = getenv("MOCK_KFD_PROCESSOR") ?: "gfx90a";
  unsigned digits;
  char extra;
  if (sscanf(gfx, "gfx%x%c", &digits, &extra) != 1 || digits < 0x900 || digits > 0x1fff)
    fprintf(stderr, "mock_kfd: MOCK_KFD_PROCESSOR=%s should look like gfx90a or gfx1100\n", gfx), _exit(2);
  unsigned major = (digits >> 12) * 10 + (digits >> 8 & 15), gfx9 = major == 9;
  unsigned capability =
      HSA_CAP_DOORBELL_TYPE_2_0 << HSA_CAP_DOORBELL_TYPE_TOTALBITS_SHIFT | HSA_CAP_SRAM_EDCSUPPORTED * gfx9;
  return text("gfx_target_version %u\ncapability %u\nwave_front_size %d\nsimd_per_cu %d\nsimd_count %d\n"
              "array_count 8\nsimd_arrays_per_engine 1\ncu_per_simd_array 13\nmax_waves_per_simd 8\n"
              "max_slots_scratch_cu 32\nlds_size_in_kb 64\nnum_cp_queues 24\nnum_xcc 1\nfw_version 1000\n"
              "max_engine_clk_fcompute 1000\nvendor_id 4098\ndevice_id 1\ndrm_render_minor 128\n"
              "mem_banks_count 1\ncaches_count 1\nio_links_count 1\n",
              major * 10000 + (digits >> 4 & 15) * 100 + (digits & 15), capability, gfx9 ? 64 : 32,
              gfx9 ? 4 : 2, gfx9 ? 416 : 208);
}

FILE *fopen(const char *path, const char *mode) {
  const char *name = in_topology(path);
  if (!name) return REAL(fopen)(path, mode);
  if (!strcmp(name, "generation_id")) return text("1\n");
  if (!strcmp(name, "system_properties")) return text("platform_oem 0\nplatform_id 0\nplatform_rev 0\n");
  int gpu, length = 0;
  sscanf(name, "nodes/%d/%n", &gpu, &length);
  if (!length) return errno = ENOENT, NULL;
  name += length;
  if (!strcmp(name, "gpu_id")) return text("%d\n", gpu ? GPU_ID : 0);
  if (!strcmp(name, "properties"))
    return gpu ? gpu_properties() : text("cpu_cores_count 1\nmem_banks_count 1\nio_links_count 1\n");
  if (!strcmp(name, "mem_banks/0/properties"))
    return text("heap_type %d\nsize_in_bytes %llu\nwidth 64\nmem_clk_max 1000\n",
                gpu ? HSA_MEM_HEAP_TYPE_FB_PUBLIC : HSA_MEM_HEAP_TYPE_SYSTEM, MEMORY_BYTES);
  if (!strcmp(name, "caches/0/properties"))
    return text("level 2\nsize 8192\ncache_line_size 128\ntype %d\n",
                HSA_CACHE_TYPE_DATA | HSA_CACHE_TYPE_HSACU);
  if (!strcmp(name, "io_links/0/properties")) /* ROCr takes a link from the host to mean "large BAR" */
    return text("type %d\nnode_from %d\nnode_to %d\nweight 20\nflags %d\n", HSA_IOLINK_TYPE_PCIEXPRESS, gpu,
                !gpu, HSA_IOLINK_FLAGS_ENABLED);
  return errno = ENOENT, NULL;
}

/* ROCr lists one directory at a time, to count the nodes: the entries are "0" and "1". */
static __thread struct {
  int next, count;
  struct dirent entry;
} listing;

DIR *opendir(const char *path) {
  const char *name = in_topology(path);
  if (!name) return REAL(opendir)(path);
  listing.next = 0;
  listing.count = strcmp(name, "nodes") ? 1 : 2;
  return (DIR *)&listing;
}

struct dirent *readdir(DIR *directory) {
  if (directory != (DIR *)&listing) return REAL(readdir)(directory);
  if (listing.next == listing.count) return NULL;
  sprintf(listing.entry.d_name, "%d", listing.next++);
  return &listing.entry;
}

int closedir(DIR *directory) { return directory == (DIR *)&listing ? 0 : REAL(closedir)(directory); }

/* ---- The device files. Both are /dev/zero: mapping it at offset 0 gives fresh memory. ---- */

static int kfd = -1, render = -1;

int open(const char *path, int flags, ...) {
  va_list args;
  va_start(args, flags);
  mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(args, mode_t) : 0;
  va_end(args);
  if (!strcmp(path, "/dev/kfd")) return kfd = REAL(open)("/dev/zero", flags);
  if (!strcmp(path, "/dev/dri/renderD128")) return render = REAL(open)("/dev/zero", flags);
  return REAL(open)(path, flags, mode);
}

/* libdrm: succeed, and leave the caller's answers as they were. */
int drmOpenRender(int minor) { return -1; } /* only wanted for the marketing name */
int amdgpu_device_initialize(int fd, uint32_t *major, uint32_t *minor, void **device) {
  return *device = &render, 0;
}
int amdgpu_device_deinitialize(void *device) { return 0; }
int amdgpu_device_get_fd(void *device) { return dup(render); }
int amdgpu_query_gpu_info(void *device, void *info) { return 0; }

/* ---- Code on the device, counted as the simulated GPU counts it. Its handles carry its pages in their upper
 * half. ---- */

enum { PAGE_BYTES = 4096, REPORTED_GRANULE = 2 << 20 };
static _Atomic uint64_t code_loads, code_live, code_live_bytes, reported_code_bytes;

static void count_code(uint64_t handle, int sign) {
  const uint64_t bytes = (handle >> 32) * PAGE_BYTES;
  if (bytes == 0) return;
  code_loads += sign > 0;
  code_live += sign;
  code_live_bytes += sign * bytes;
  reported_code_bytes += sign * ((bytes + REPORTED_GRANULE - 1) / REPORTED_GRANULE * REPORTED_GRANULE);
}

static uint64_t count_allocation(const struct kfd_ioctl_alloc_memory_of_gpu_args *allocation) {
  const uint32_t code = KFD_IOC_ALLOC_MEM_FLAGS_VRAM | KFD_IOC_ALLOC_MEM_FLAGS_EXECUTABLE;
  const uint64_t handle = (allocation->flags & code) == code ? allocation->size / PAGE_BYTES << 32 : 0;
  count_code(handle, 1);
  return handle;
}

void simgpu_read_counters(simgpu_counters *out) {
  *out =
      (simgpu_counters){.code_loads = code_loads, .code_live = code_live, .code_live_bytes = code_live_bytes};
}

/* ---- Queues. Freezing an executable sends a cache invalidation and waits for its signal. ---- */

static struct queue {
  hsa_barrier_and_packet_t *ring; /* every kind of packet has its header and signal where this one does */
  uint64_t slots, *written, *read;
  pthread_t thread;
  _Atomic int open;
} queues[128];

static int still_blocked(const hsa_barrier_and_packet_t *barrier) {
  for (int i = 0; i < 5; i++) {
    const amd_signal_t *signal = (const amd_signal_t *)barrier->dep_signal[i].handle;
    if (signal && signal->value) return 1;
  }
  return 0;
}

/* Retires packets in order without doing what they ask; only AND barriers are honoured. */
static void *retire_packets(void *argument) {
  for (struct queue *queue = argument; queue->open;) {
    uint64_t index = *queue->read;
    hsa_barrier_and_packet_t *packet = &queue->ring[index % queue->slots];
    int type = HSA_PACKET_TYPE_INVALID;
    if (index < __atomic_load_n(queue->written, __ATOMIC_ACQUIRE))
      type = __atomic_load_n(&packet->header, __ATOMIC_ACQUIRE) & 0xff;
    if (type == HSA_PACKET_TYPE_INVALID || (type == HSA_PACKET_TYPE_BARRIER_AND && still_blocked(packet))) {
      usleep(20);
      continue;
    }
    amd_signal_t *done = (amd_signal_t *)packet->completion_signal.handle;
    __atomic_store_n(&packet->header, HSA_PACKET_TYPE_INVALID, __ATOMIC_RELEASE);
    __atomic_store_n(queue->read, index + 1, __ATOMIC_RELEASE);
    if (done) __atomic_fetch_sub(&done->value, 1, __ATOMIC_RELEASE);
  }
  return NULL;
}

static int create_queue(struct kfd_ioctl_create_queue_args *args) {
  if (args->queue_type != KFD_IOC_QUEUE_TYPE_COMPUTE_AQL) return EINVAL;
  for (unsigned id = 0; id < sizeof queues / sizeof *queues; id++) {
    struct queue *queue = &queues[id];
    if (__atomic_exchange_n(&queue->open, 1, __ATOMIC_ACQUIRE)) continue;
    queue->ring = (void *)args->ring_base_address;
    queue->slots = args->ring_size / sizeof *queue->ring;
    queue->written = (void *)args->write_pointer_address;
    queue->read = (void *)args->read_pointer_address;
    args->queue_id = id;
    args->doorbell_offset = 8 * id; /* nobody listens: the thread polls */
    return pthread_create(&queue->thread, NULL, retire_packets, queue);
  }
  return ENOMEM;
}

/* ---- The driver's calls. Returns 0 or an errno. ---- */

static int driver(unsigned long request, void *argument) {
#define ARGS(name) ((struct kfd_ioctl_##name##_args *)argument)
  static _Atomic unsigned handles, events;
  switch (_IOC_NR(request)) { /* by number alone, because the structures grow from version to version */
    case _IOC_NR(AMDKFD_IOC_GET_VERSION):
      *ARGS(get_version) = (struct kfd_ioctl_get_version_args){1, 14};
      return 0;
    case _IOC_NR(AMDKFD_IOC_GET_PROCESS_APERTURES_NEW):
      ARGS(get_process_apertures_new)->num_of_nodes = 1;
      *(struct kfd_process_device_apertures *)ARGS(get_process_apertures_new)
           ->kfd_process_device_apertures_ptr =
          (struct kfd_process_device_apertures){.gpu_id = GPU_ID,
                                                .lds_base = 1ull << 48,
                                                .lds_limit = 1ull << 48 | UINT32_MAX,
                                                .scratch_base = 2ull << 48,
                                                .scratch_limit = 2ull << 48 | UINT32_MAX,
                                                .gpuvm_base = 1 << 16,
                                                .gpuvm_limit = (1ull << 47) - 1};
      return 0;
    case _IOC_NR(AMDKFD_IOC_SET_XNACK_MODE): /* off, unless HSA_XNACK=1 asks for it */
      ARGS(set_xnack_mode)->xnack_enabled = ARGS(set_xnack_mode)->xnack_enabled > 0;
      return 0;
    case _IOC_NR(AMDKFD_IOC_GET_CLOCK_COUNTERS): {
      struct timespec now;
      clock_gettime(CLOCK_BOOTTIME, &now);
      struct kfd_ioctl_get_clock_counters_args *clocks = argument;
      clocks->system_clock_freq = 1000000000;
      clocks->gpu_clock_counter = clocks->cpu_clock_counter = clocks->system_clock_counter =
          now.tv_sec * 1000000000ull + now.tv_nsec;
      return 0;
    }
    case _IOC_NR(AMDKFD_IOC_AVAILABLE_MEMORY):
      ARGS(get_available_memory)->available = MEMORY_BYTES - reported_code_bytes;
      return 0;
    case _IOC_NR(AMDKFD_IOC_FREE_MEMORY_OF_GPU): count_code(ARGS(free_memory_of_gpu)->handle, -1); return 0;
    case _IOC_NR(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU): /* ROCr chose the address, and maps it next */
      ARGS(alloc_memory_of_gpu)->handle = ++handles | count_allocation(ARGS(alloc_memory_of_gpu));
      ARGS(alloc_memory_of_gpu)->mmap_offset = 0;
      return 0;
    case _IOC_NR(AMDKFD_IOC_MAP_MEMORY_TO_GPU):
    case _IOC_NR(AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU):
      ARGS(map_memory_to_gpu)->n_success = ARGS(map_memory_to_gpu)->n_devices;
      return 0;
    case _IOC_NR(AMDKFD_IOC_CREATE_EVENT):
      ARGS(create_event)->event_id = ++events;
      ARGS(create_event)->event_slot_index = 0;
      return 0;
    case _IOC_NR(
        AMDKFD_IOC_WAIT_EVENTS): /* no interrupts: time out early, and ROCr looks at its signals again */
      if (ARGS(wait_events)->timeout) usleep(1000);
      ARGS(wait_events)->wait_result = KFD_IOC_WAIT_RESULT_TIMEOUT;
      return 0;
    case _IOC_NR(AMDKFD_IOC_CREATE_QUEUE): return create_queue(argument);
    case _IOC_NR(AMDKFD_IOC_DESTROY_QUEUE): {
      struct queue *queue = &queues[ARGS(destroy_queue)->queue_id];
      queue->open = 0;
      return pthread_join(queue->thread, NULL);
    }
    case _IOC_NR(AMDKFD_IOC_ACQUIRE_VM):
    case _IOC_NR(AMDKFD_IOC_SET_MEMORY_POLICY):
    case _IOC_NR(AMDKFD_IOC_SET_SCRATCH_BACKING_VA):
    case _IOC_NR(AMDKFD_IOC_SET_TRAP_HANDLER):
    case _IOC_NR(AMDKFD_IOC_GET_TILE_CONFIG):
    case _IOC_NR(AMDKFD_IOC_UPDATE_QUEUE):
    case _IOC_NR(AMDKFD_IOC_SET_CU_MASK):
    case _IOC_NR(AMDKFD_IOC_SET_EVENT):
    case _IOC_NR(AMDKFD_IOC_RESET_EVENT):
    case _IOC_NR(AMDKFD_IOC_DESTROY_EVENT): return 0;
  }
  fprintf(stderr, "mock_kfd: unanswered driver call %#lx\n", _IOC_NR(request));
  return ENOTTY;
}

int ioctl(int fd, unsigned long request, ...) {
  va_list args;
  va_start(args, request);
  void *argument = va_arg(args, void *);
  va_end(args);
  if (fd != kfd || _IOC_TYPE(request) != AMDKFD_IOCTL_BASE) return REAL(ioctl)(fd, request, argument);
  int error = driver(request, argument);
  return error ? errno = error, -1 : 0;
}
