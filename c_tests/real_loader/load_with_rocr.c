/* load_with_rocr WHOLE SLICE...: loads each slice or working set with ROCr, and compares each kernel in
 * device memory with the same kernel in the file WHOLE, which is trusted. Exits with 1 if a slice is refused
 * or differs. */
#include <elf.h>
#include <fcntl.h>
#include <hsa/hsa.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MUST(call) must(call, #call)
static void must(hsa_status_t status, const char *call) {
  if (!status) return;
  const char *text = "";
  hsa_status_string(status, &text);
  printf("REFUSED %#x by %.*s: %s\n", status, (int)strcspn(call, "("), call, text);
  exit(1);
}

static char *map_file(const char *path, size_t *size) {
  int file = open(path, O_RDONLY);
  char *bytes = mmap(NULL, *size = lseek(file, 0, SEEK_END), PROT_READ, MAP_PRIVATE, file, 0);
  if (bytes == MAP_FAILED) perror(path), exit(2);
  close(file);
  return bytes;
}

/* ---- The original, read without ROCr's help. ---- */

static const char *whole, *names;
static const Elf64_Shdr *sections;
static const Elf64_Sym *symbols, *symbols_end;

static void index_whole(const char *bytes) {
  const Elf64_Ehdr *header = (const void *)(whole = bytes);
  sections = (const void *)(whole + header->e_shoff);
  for (const Elf64_Shdr *s = sections; s < sections + header->e_shnum; s++) {
    if (s->sh_type != SHT_DYNSYM) continue;
    symbols = (const void *)(whole + s->sh_offset);
    symbols_end = symbols + s->sh_size / sizeof *symbols;
    names = whole + sections[s->sh_link].sh_offset;
  }
}

static const char *in_file(const Elf64_Sym *symbol) {
  return whole + sections[symbol->st_shndx].sh_offset + symbol->st_value - sections[symbol->st_shndx].sh_addr;
}

/* A kernel descriptor has 64 bytes; bytes 16 to 23 say how far away its code is. */
static int64_t entry_offset(const char *descriptor) { return *(const int64_t *)(descriptor + 16); }

/* Says what is wrong with the loaded kernel whose descriptor is `loaded`, or NULL. */
static const char *compare(const char *name, const char *loaded) {
  const Elf64_Sym *descriptor = symbols, *function = NULL;
  while (descriptor < symbols_end && strcmp(names + descriptor->st_name, name)) descriptor++;
  if (descriptor == symbols_end) return "not in the original";
  const char *original = in_file(descriptor), *code = loaded + entry_offset(loaded);
  if (memcmp(loaded, original, 16) || memcmp(loaded + 24, original + 24, 40)) return "descriptor differs";
  if ((uintptr_t)loaded % 64 || (uintptr_t)code % 256) return "misaligned"; /* ROCr does not check */

  /* Hand-written kernels have no symbol size, so code runs to the next function or the section's end. */
  uint64_t start = descriptor->st_value + entry_offset(original), end = UINT64_MAX;
  for (const Elf64_Sym *s = symbols; s < symbols_end; s++) {
    if (ELF64_ST_TYPE(s->st_info) != STT_FUNC) continue;
    if (s->st_value == start) function = s;
    if (s->st_value > start && s->st_value < end) end = s->st_value;
  }
  if (!function) return "no function at the original's entry";
  if (function->st_size) end = start + function->st_size;
  if (end == UINT64_MAX) end = sections[function->st_shndx].sh_addr + sections[function->st_shndx].sh_size;
  return memcmp(code, in_file(function), end - start) ? "code differs" : NULL;
}

/* ---- Loading. ---- */

struct tally {
  int kernels, wrong;
};

static hsa_status_t check_symbol(hsa_executable_t executable, hsa_agent_t gpu, hsa_executable_symbol_t symbol,
                                 void *data) {
  struct tally *tally = data;
  hsa_symbol_kind_t kind;
  uint32_t length;
  const char *descriptor;
  MUST(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_TYPE, &kind));
  if (kind != HSA_SYMBOL_KIND_KERNEL) return HSA_STATUS_SUCCESS;
  MUST(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH, &length));
  char *name = calloc(length + 1, 1);
  MUST(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME, name));
  MUST(hsa_executable_get_symbol_by_name(executable, name, &gpu, &symbol)); /* the way HIP finds it */
  MUST(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &descriptor));
  const char *problem = descriptor ? compare(name, descriptor) : "no address";
  if (problem) fprintf(stderr, "%s: %s\n", name, problem);
  tally->kernels++;
  tally->wrong += problem != NULL;
  free(name);
  return HSA_STATUS_SUCCESS;
}

static int check_file(hsa_agent_t gpu, const char *path) {
  size_t size;
  char *bytes = map_file(path, &size);
  struct tally tally = {0};
  hsa_code_object_reader_t reader;
  hsa_executable_t executable;
  MUST(hsa_code_object_reader_create_from_memory(bytes, size, &reader));
  MUST(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL,
                                 &executable));
  MUST(hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, NULL));
  MUST(hsa_executable_freeze(executable, NULL));
  MUST(hsa_executable_iterate_agent_symbols(executable, gpu, check_symbol, &tally));
  MUST(hsa_executable_destroy(executable));
  MUST(hsa_code_object_reader_destroy(reader));
  printf("%s: %d kernels, %d wrong\n", path, tally.kernels, tally.wrong);
  munmap(bytes, size);
  return tally.wrong || tally.kernels == 0;
}

static hsa_status_t keep_gpu(hsa_agent_t agent, void *gpu) {
  hsa_device_type_t type;
  MUST(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
  if (type == HSA_DEVICE_TYPE_GPU) *(hsa_agent_t *)gpu = agent;
  return HSA_STATUS_SUCCESS;
}

int main(int argc, char **argv) {
  if (argc < 3) return fputs("usage: load_with_rocr WHOLE SLICE...\n", stderr), 2;
  int failed = 0;
  size_t size;
  index_whole(map_file(argv[1], &size));
  hsa_agent_t gpu = {0};
  MUST(hsa_init());
  MUST(hsa_iterate_agents(keep_gpu, &gpu));
  if (!gpu.handle) return fputs("ROCr found no GPU\n", stderr), 2;
  for (int i = 2; i < argc; i++) failed |= check_file(gpu, argv[i]);
  MUST(hsa_shut_down());
  return failed;
}
