// Runs one work-item of a kernel, over the few gfx90a instructions that straight-line integer
// kernels compile to. Bit positions and opcodes are those of AMD's CDNA2 instruction set.
#include "internal.hpp"
using namespace sim;

namespace {
constexpr uint32_t bits(uint32_t word, int low, int width) { return word >> low & ((1u << width) - 1); }

// Operand codes.
constexpr uint32_t SCALAR_REGISTERS = 102;
constexpr uint32_t ZERO = 128;    // up to PLUS_64: the numbers 0 to 64
constexpr uint32_t PLUS_64 = 192; // then up to MINUS_16: -1 to -16
constexpr uint32_t MINUS_16 = 208;
constexpr uint32_t LITERAL = 255; // the next word
constexpr uint32_t FIRST_VECTOR = 256;
constexpr uint32_t NO_SCALAR_BASE = 0x7f;

enum { S_NOP = 0xbf80, S_ENDPGM = 0xbf81, S_WAITCNT = 0xbf8c, S_CMP_EQ_U64 = 0xbf12, V_CNDMASK_B32 = 0xd100 };
enum { S_MOV_B32 = 0, S_GETPC_B64 = 28 };
enum { S_ADD_U32 = 0, S_ADD_I32 = 2, S_SUB_I32 = 3, S_ADDC_U32 = 4, S_CSELECT_B64 = 11, S_MUL_I32 = 36 };
enum { GLOBAL_LOAD_DWORD = 20, GLOBAL_STORE_BYTE = 24, GLOBAL_STORE_DWORD = 28 };
enum { S_LOAD_DWORDX16 = 4, V_MOV_B32 = 1, V_ADD_U32 = 52 };

struct UnknownInstruction {};

struct Lane {
  const uint32_t *pc;
  uint32_t s[128] = {};
  uint32_t v[256] = {};
  bool scc = false; // the scalar condition code: carry, or the last comparison

  uint32_t operand(uint32_t code) {
    if (code >= FIRST_VECTOR) return v[code - FIRST_VECTOR];
    if (code < SCALAR_REGISTERS) return s[code];
    if (code >= ZERO && code <= PLUS_64) return code - ZERO;
    if (code > PLUS_64 && code <= MINUS_16) return PLUS_64 - code;
    if (code == LITERAL) return *pc++;
    throw UnknownInstruction{};
  }

  uint64_t operand64(uint32_t code) {
    return code < SCALAR_REGISTERS ? read_at<uint64_t>(s + code) : int32_t(operand(code));
  }

  uint32_t add_with_carry(uint64_t a, uint64_t b, bool carry) {
    const uint64_t sum = a + b + carry;
    scc = sum >> 32;
    return sum;
  }

  void scalar_load(uint32_t word) {
    const uint32_t op = bits(word, 18, 8);
    const uint32_t offset = *pc++;
    const bool offset_is_immediate = bits(word, 17, 1);
    if (op > S_LOAD_DWORDX16 || !offset_is_immediate) throw UnknownInstruction{};
    memcpy(s + bits(word, 6, 7), read_at<char *>(s + bits(word, 0, 6) * 2) + offset, 4 << op);
  }

  void global_access(uint32_t word) {
    const uint32_t registers = *pc++;
    const uint32_t *index = v + bits(registers, 0, 8);
    const uint32_t base = bits(registers, 16, 7);
    char *where = base == NO_SCALAR_BASE ? read_at<char *>(index) : read_at<char *>(s + base) + *index;
    where += int32_t(word << 19) >> 19; // a signed 13-bit offset
    switch (bits(word, 18, 7)) {
      case GLOBAL_LOAD_DWORD: v[bits(registers, 24, 8)] = read_at<uint32_t>(where); break;
      case GLOBAL_STORE_BYTE: put<uint8_t>(where, v[bits(registers, 8, 8)]); break;
      case GLOBAL_STORE_DWORD: put(where, v[bits(registers, 8, 8)]); break;
      default: throw UnknownInstruction{};
    }
  }

  void scalar_unary(uint32_t word) {
    uint32_t *to = s + bits(word, 16, 7);
    switch (bits(word, 8, 8)) {
      case S_MOV_B32: *to = operand(bits(word, 0, 8)); break;
      case S_GETPC_B64: put(to, pc); break;
      default: throw UnknownInstruction{};
    }
  }

  void scalar_binary(uint32_t word) {
    const uint32_t op = bits(word, 23, 7);
    uint32_t *to = s + bits(word, 16, 7);
    if (op == S_CSELECT_B64) {
      put(to, operand64(bits(word, scc ? 0 : 8, 8)));
      return;
    }
    const uint32_t a = operand(bits(word, 0, 8));
    const uint32_t b = operand(bits(word, 8, 8));
    switch (op) {
      case S_ADD_U32: *to = add_with_carry(a, b, false); break;
      case S_ADDC_U32: *to = add_with_carry(a, b, scc); break;
      case S_ADD_I32: *to = a + b; break;
      case S_SUB_I32: *to = a - b; break;
      case S_MUL_I32: *to = a * b; break;
      default: throw UnknownInstruction{};
    }
  }

  void vector_select(uint32_t word) {
    const uint32_t sources = *pc++;
    const bool second = operand(bits(sources, 18, 9)) & 1;
    v[bits(word, 0, 8)] = operand(bits(sources, second ? 9 : 0, 9));
  }

  void step(uint32_t word) {
    if (word >> 16 == S_WAITCNT || word >> 16 == S_NOP) return;
    if (word >> 26 == 0x30) {
      scalar_load(word);
    } else if (word >> 26 == 0x37 && bits(word, 14, 2) == 2) {
      global_access(word);
    } else if (word >> 23 == 0x17d) {
      scalar_unary(word);
    } else if (word >> 16 == S_CMP_EQ_U64) {
      scc = operand64(bits(word, 0, 8)) == operand64(bits(word, 8, 8));
    } else if (word >> 16 == V_CNDMASK_B32 && bits(word, 8, 8) == 0) {
      vector_select(word);
    } else if (word >> 30 == 2 && word >> 28 != 0xb) {
      scalar_binary(word);
    } else if (word >> 25 == 0x3f && bits(word, 9, 8) == V_MOV_B32) {
      v[bits(word, 17, 8)] = operand(bits(word, 0, 9));
    } else if (word >> 25 == V_ADD_U32) {
      v[bits(word, 17, 8)] = operand(bits(word, 0, 9)) + v[bits(word, 9, 8)];
    } else {
      throw UnknownInstruction{};
    }
  }

  void run() {
    while (*pc >> 16 != S_ENDPGM) step(*pc++);
  }
};

// The kernel descriptor: its fields by offset, and the inputs that it can ask for in scalar registers.
enum { ENTRY_OFFSET = 16, ENABLED_INPUTS = 56, PRELOADED_ARGUMENTS = 58 };
enum { PRIVATE_BUFFER = 1, DISPATCH_POINTER = 2, QUEUE_POINTER = 4, KERNARG_POINTER = 8 };
} // namespace

bool sim::interpret(const hsa_kernel_dispatch_packet_t &packet) try {
  const auto *descriptor = reinterpret_cast<const char *>(packet.kernel_object);
  if (packet.grid_size_x != 1 || packet.grid_size_y != 1 || packet.grid_size_z != 1) return false;
  if (read_at<uint16_t>(descriptor, PRELOADED_ARGUMENTS)) return false;

  Lane lane{reinterpret_cast<const uint32_t *>(descriptor + read_at<int64_t>(descriptor, ENTRY_OFFSET))};
  const auto inputs = read_at<uint16_t>(descriptor, ENABLED_INPUTS);
  uint32_t *next = lane.s;
  if (inputs & PRIVATE_BUFFER) next += 4;
  if (inputs & DISPATCH_POINTER) {
    put(next, &packet);
    next += 2;
  }
  if (inputs & QUEUE_POINTER) next += 2;
  if (inputs & KERNARG_POINTER) put(next, packet.kernarg_address);
  lane.run();
  return true;
} catch (UnknownInstruction) {
  return false;
}
