// Runs a kernel one work-item at a time, over the few gfx90a instructions that straight-line integer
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

enum { S_NOP = 0xbf80, S_ENDPGM = 0xbf81, S_BRANCH = 0xbf82, S_WAITCNT = 0xbf8c, S_CMP_EQ_U64 = 0xbf12 };
enum { S_MOV_B32 = 0, S_GETPC_B64 = 28 };
enum { S_ADD_U32 = 0, S_ADD_I32 = 2, S_SUB_I32 = 3, S_ADDC_U32 = 4, S_CSELECT_B64 = 11 };
enum { S_LSHL_B32 = 28, S_MUL_I32 = 36 };
enum { GLOBAL_LOAD_DWORD = 20, GLOBAL_LOAD_DWORDX2 = 21 };
enum { GLOBAL_STORE_BYTE = 24, GLOBAL_STORE_DWORD = 28, GLOBAL_STORE_DWORDX2 = 29 };
enum { S_LOAD_DWORDX16 = 4, V_MOV_B32 = 1 };
enum { V_ASHRREV_I32 = 17, V_LSHLREV_B32 = 18, V_ADD_CO_U32 = 25, V_ADDC_CO_U32 = 28, V_ADD_U32 = 52 };
enum { V_CNDMASK_B32 = 0x100, V_LSHL_ADD_U32 = 0x1fd, V_LSHL_OR_B32 = 0x200, V_LSHLREV_B64 = 0x28f };

struct UnknownInstruction {};

struct Lane {
  const uint32_t *pc;
  uint32_t s[128] = {};
  uint32_t v[256] = {};
  bool scc = false; // the scalar condition code: carry, or the last comparison
  bool vcc = false; // this lane's carry

  uint32_t operand(uint32_t code) {
    if (code >= FIRST_VECTOR) return v[code - FIRST_VECTOR];
    if (code < SCALAR_REGISTERS) return s[code];
    if (code >= ZERO && code <= PLUS_64) return code - ZERO;
    if (code > PLUS_64 && code <= MINUS_16) return PLUS_64 - code;
    if (code == LITERAL) return *pc++;
    throw UnknownInstruction{};
  }

  uint64_t operand64(uint32_t code) {
    if (code >= FIRST_VECTOR) return read_at<uint64_t>(v + code - FIRST_VECTOR);
    return code < SCALAR_REGISTERS ? read_at<uint64_t>(s + code) : int32_t(operand(code));
  }

  static uint32_t add(uint64_t a, uint64_t b, bool carry_in, bool &carry_out) {
    const uint64_t sum = a + b + carry_in;
    carry_out = sum >> 32;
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
      case GLOBAL_LOAD_DWORDX2: memcpy(v + bits(registers, 24, 8), where, 8); break;
      case GLOBAL_STORE_BYTE: put<uint8_t>(where, v[bits(registers, 8, 8)]); break;
      case GLOBAL_STORE_DWORD: put(where, v[bits(registers, 8, 8)]); break;
      case GLOBAL_STORE_DWORDX2: memcpy(where, v + bits(registers, 8, 8), 8); break;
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
      case S_ADD_U32: *to = add(a, b, false, scc); break;
      case S_ADDC_U32: *to = add(a, b, scc, scc); break;
      case S_ADD_I32: *to = a + b; break;
      case S_SUB_I32: *to = a - b; break;
      case S_LSHL_B32: *to = a << b % 32; break;
      case S_MUL_I32: *to = a * b; break;
      default: throw UnknownInstruction{};
    }
  }

  void vector_binary(uint32_t word) {
    const uint32_t a = operand(bits(word, 0, 9));
    const uint32_t b = v[bits(word, 9, 8)];
    uint32_t *to = v + bits(word, 17, 8);
    switch (bits(word, 25, 6)) {
      case V_ASHRREV_I32: *to = int32_t(b) >> a % 32; break;
      case V_LSHLREV_B32: *to = b << a % 32; break;
      case V_ADD_CO_U32: *to = add(a, b, false, vcc); break;
      case V_ADDC_CO_U32: *to = add(a, b, vcc, vcc); break;
      case V_ADD_U32: *to = a + b; break;
      default: throw UnknownInstruction{};
    }
  }

  void vector_ternary(uint32_t word) {
    const uint32_t sources = *pc++;
    const auto source = [&](int index) { return operand(bits(sources, 9 * index, 9)); };
    uint32_t *to = v + bits(word, 0, 8);
    switch (bits(word, 16, 10)) {
      case V_CNDMASK_B32: *to = source(source(2) & 1); break;
      case V_LSHL_ADD_U32: *to = (source(0) << source(1) % 32) + source(2); break;
      case V_LSHL_OR_B32: *to = source(0) << source(1) % 32 | source(2); break;
      case V_LSHLREV_B64: put(to, operand64(bits(sources, 9, 9)) << source(0) % 64); break;
      default: throw UnknownInstruction{};
    }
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
    } else if (word >> 16 == S_BRANCH && int16_t(word) >= 0) {
      pc += int16_t(word);
    } else if (word >> 26 == 0x34 && bits(word, 8, 8) == 0) {
      vector_ternary(word);
    } else if (word >> 30 == 2 && word >> 28 != 0xb) {
      scalar_binary(word);
    } else if (word >> 25 == 0x3f && bits(word, 9, 8) == V_MOV_B32) {
      v[bits(word, 17, 8)] = operand(bits(word, 0, 9));
    } else if (word >> 31 == 0) {
      vector_binary(word);
    } else {
      throw UnknownInstruction{};
    }
  }

  void run() {
    while (*pc >> 16 != S_ENDPGM) step(*pc++);
  }
};

// The kernel descriptor: its fields by offset, and the inputs that it can ask for in scalar registers.
enum { ENTRY_OFFSET = 16, RESOURCES_2 = 52, ENABLED_INPUTS = 56 };
enum { PRIVATE_BUFFER = 1, DISPATCH_POINTER = 2, QUEUE_POINTER = 4, KERNARG_POINTER = 8 };
constexpr uint32_t MAX_WORK_ITEMS = 1 << 16;

// Arguments are never preloaded: a kernel that asks for that begins with code that loads them itself.
void run_work_item(const hsa_kernel_dispatch_packet_t &packet, uint32_t item) {
  const auto *descriptor = reinterpret_cast<const char *>(packet.kernel_object);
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
  const uint32_t user_registers = bits(read_at<uint32_t>(descriptor, RESOURCES_2), 1, 5);
  lane.s[user_registers] = item / packet.workgroup_size_x;
  lane.v[0] = item % packet.workgroup_size_x;
  lane.run();
}
} // namespace

bool sim::interpret(const hsa_kernel_dispatch_packet_t &packet) try {
  if (packet.grid_size_x > MAX_WORK_ITEMS || packet.grid_size_y != 1 || packet.grid_size_z != 1) return false;
  for (uint32_t item = 0; item < packet.grid_size_x; item++) run_work_item(packet, item);
  return true;
} catch (UnknownInstruction) {
  return false;
}
