#include "instruction.h"

#include <algorithm>

#include "access.h"
#include "startup.h"
#include "tracee.h"

namespace softticks {
namespace {

using Decoded = ZydisDecodedInstruction;

bool is_legacy(const Decoded& d) { return d.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY; }

Instruction::Kind kind_of(const Decoded& d) {
  bool direct = d.raw.imm[0].is_relative;
  switch (d.meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
      if (d.mnemonic == ZYDIS_MNEMONIC_XBEGIN || d.mnemonic == ZYDIS_MNEMONIC_XEND) return Instruction::Plain;
      return (d.opcode & 0xf0) == 0xe0 ? Instruction::Loop : Instruction::Branch;
    case ZYDIS_CATEGORY_SYSCALL:
      return Instruction::Syscall;
    case ZYDIS_CATEGORY_INTERRUPT:
      return Instruction::Interrupt;
    case ZYDIS_CATEGORY_RET:
      return Instruction::Return;
    default:
      if (d.mnemonic == ZYDIS_MNEMONIC_JMP) return direct ? Instruction::Jump : Instruction::IndirectJump;
      if (d.mnemonic == ZYDIS_MNEMONIC_CALL) return direct ? Instruction::Call : Instruction::IndirectCall;
      return Instruction::Plain;
  }
}

// A rip-relative operand ignores the base extension bit; its replacement would not.
bool can_rebase(const Decoded& d) {
  if (d.address_width != 64) return false;
  if (d.encoding == ZYDIS_INSTRUCTION_ENCODING_VEX) return d.raw.vex.size == 2 || d.raw.vex.B;
  if (d.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX) return d.raw.evex.B;
  return is_legacy(d) && !d.raw.rex.B;
}

// The timeline's code has its own use for gs.
bool uses_gs(const Decoded& d) {
  return (d.attributes & ZYDIS_ATTRIB_HAS_SEGMENT_GS) || d.mnemonic == ZYDIS_MNEMONIC_RDGSBASE || d.mnemonic == ZYDIS_MNEMONIC_WRGSBASE;
}

bool can_translate(const Instruction& in, const Decoded& d) {
  if (in.random_bits || (in.rip_relative && !can_rebase(d)) || (has_timeline && uses_gs(d))) return false;
  switch (in.kind) {
    case Instruction::Plain:
      return !d.raw.imm[0].is_relative && d.meta.category != ZYDIS_CATEGORY_COND_BR;
    case Instruction::Syscall:  // rr tells the calls on its own page apart by address: see call_in_place
      return d.mnemonic == ZYDIS_MNEMONIC_SYSCALL && (page_of(in.address) != kRRPage || !(has_timeline || tracee::replaying()));
    case Instruction::Interrupt:
      return false;
    case Instruction::Return:
      return d.opcode == 0xc3 && d.operand_width == 64;
    default:
      bool narrow = (d.attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE) && !d.raw.rex.W;
      bool segment = d.attributes & (ZYDIS_ATTRIB_HAS_SEGMENT_FS | ZYDIS_ATTRIB_HAS_SEGMENT_GS);
      bool short_address = d.address_width != 64 && in.kind != Instruction::Call;  // linkers pad calls with it
      return d.meta.branch_type != ZYDIS_BRANCH_TYPE_FAR && !narrow && !segment && !short_address;
  }
}

// Decoding operands doubles the cost, so the raw fields rule most instructions out.
bool may_use_r11(const Decoded& d) {
  if (!is_legacy(d)) return true;
  constexpr int low = R11 & 7;
  return (d.raw.rex.R && d.raw.modrm.reg == low) || (d.raw.rex.X && d.raw.sib.index == low) ||
         (d.raw.rex.B && (d.raw.modrm.rm == low || d.raw.sib.base == low || (d.opcode & 7) == low));
}

bool is_r11(ZydisRegister r) {
  return r == ZYDIS_REGISTER_R11 || r == ZYDIS_REGISTER_R11D || r == ZYDIS_REGISTER_R11W || r == ZYDIS_REGISTER_R11B;
}

bool names_r11(const ZydisDecoderContext& context, const Decoded& d) {
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
  if (!ZYAN_SUCCESS(ZydisDecoderDecodeOperands(decoder(), &context, &d, operands, d.operand_count))) return true;
  return std::any_of(operands, operands + d.operand_count, [](const ZydisDecodedOperand& op) {
    if (op.type == ZYDIS_OPERAND_TYPE_REGISTER) return is_r11(op.reg.value);
    return op.type == ZYDIS_OPERAND_TYPE_MEMORY && (is_r11(op.mem.base) || is_r11(op.mem.index));
  });
}

// No instruction with a memory operand uses rsi or rdi implicitly, and none
// with a VEX prefix uses rbx so.
Gpr spare_register(const Decoded& d) {
  int second = -1;
  if (d.encoding == ZYDIS_INSTRUCTION_ENCODING_VEX) second = ~d.raw.vex.vvvv & 7;
  if (d.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX) second = ~d.raw.evex.vvvv & 7;
  for (Gpr r : {RSI, RDI}) {
    if (r != d.raw.modrm.reg && r != second) return r;
  }
  return RBX;
}

bool stores_x87_state(ZydisMnemonic m) {
  switch (m) {
    case ZYDIS_MNEMONIC_FNSAVE:
    case ZYDIS_MNEMONIC_FNSTENV:
    case ZYDIS_MNEMONIC_FXSAVE:
    case ZYDIS_MNEMONIC_FXSAVE64:
    case ZYDIS_MNEMONIC_XSAVE:
    case ZYDIS_MNEMONIC_XSAVE64:
    case ZYDIS_MNEMONIC_XSAVEC:
    case ZYDIS_MNEMONIC_XSAVEC64:
    case ZYDIS_MNEMONIC_XSAVEOPT:
    case ZYDIS_MNEMONIC_XSAVEOPT64:
      return true;
    default:
      return false;
  }
}

}  // namespace

const ZydisDecoder* decoder() {
  static const ZydisDecoder instance = [] {
    ZydisDecoder d;
    ZydisDecoderInit(&d, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return d;
  }();
  return &instance;
}

Instruction Instruction::decode(u64 address, const u8* code, size_t size, bool with_accesses) {
  Instruction in;
  in.address = address;
  ZydisDecoderContext context;
  Decoded d;
  if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(decoder(), &context, code, size, &d))) return in;

  memcpy(in.bytes, code, d.length);
  in.length = d.length;
  in.kind = kind_of(d);
  in.opcode = d.opcode;
  in.modrm_at = d.raw.modrm.offset;
  in.legacy = is_legacy(d);
  in.rex = d.raw.rex.W << 3 | d.raw.rex.R << 2 | d.raw.rex.X << 1 | d.raw.rex.B;
  in.rip_relative = (d.attributes & ZYDIS_ATTRIB_HAS_MODRM) && d.raw.modrm.mod == 0 && d.raw.modrm.rm == 5;
  in.target = in.next() + (in.rip_relative ? d.raw.disp.value : d.raw.imm[0].value.s);
  if (in.rip_relative) in.spare = spare_register(d);
  in.is_lea = d.mnemonic == ZYDIS_MNEMONIC_LEA && d.operand_width == 64;
  in.uses_r11 = in.kind == Syscall || (may_use_r11(d) && names_r11(context, d));
  if (d.mnemonic == ZYDIS_MNEMONIC_RDRAND || d.mnemonic == ZYDIS_MNEMONIC_RDSEED) in.random_bits = d.operand_width;
  in.translatable = can_translate(in, d);

  bool one_byte = in.legacy && d.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT;
  bool repeats = d.attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
  bool pops_flags = one_byte && d.opcode == 0x9d;
  in.is_x87 = one_byte && (d.opcode & 0xf8) == 0xd8;
  in.saves_x87 = stores_x87_state(d.mnemonic);
  in.pushes_flags = one_byte && d.opcode == 0x9c;
  in.steps_specially = repeats || pops_flags || in.kind == Syscall || d.mnemonic == ZYDIS_MNEMONIC_CPUID;

  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
  if (with_accesses && ZYAN_SUCCESS(ZydisDecoderDecodeOperands(decoder(), &context, &d, operands, d.operand_count))) {
    find_accesses(in, d, operands);
  }
  return in;
}

Instruction Instruction::fetch(pid_t tid, u64 address) {
  u8 code[kMaxInstruction];
  return decode(address, code, tracee::peek(tid, address, code, sizeof code), has_timeline);
}

}  // namespace softticks
