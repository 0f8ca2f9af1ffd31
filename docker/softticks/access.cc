// Finds the memory that an instruction reads and writes.

#include "access.h"

#include <bit>
#include <span>

namespace softticks {
namespace {

// Zydis gives the size of the legacy area alone. This covers the registers that glibc's lazy binder saves.
constexpr u16 kExtendedState = 2688;

int number_of(ZydisRegister r) {
  ZydisRegisterClass group = ZydisRegisterGetClass(r);
  return group == ZYDIS_REGCLASS_GPR64 || group == ZYDIS_REGCLASS_GPR32 ? ZydisRegisterGetId(r) : -1;
}

bool touches_nothing(const ZydisDecodedInstruction& d) {
  switch (d.meta.category) {
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
    case ZYDIS_CATEGORY_PREFETCH:
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_INTERRUPT:
      return true;
    default:
      return false;
  }
}

Access access_of(const Instruction& in, const ZydisDecodedInstruction& d, const ZydisDecodedOperand& op) {
  Access access;
  access.displacement = op.mem.base == ZYDIS_REGISTER_RIP ? in.target : op.mem.disp.value;
  access.size = op.size / 8;
  access.base = number_of(op.mem.base);
  access.index = number_of(op.mem.index);
  access.scale_shift = op.mem.scale ? std::countr_zero(op.mem.scale) : 0;
  access.writes = op.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
  access.reads = op.actions & ZYDIS_OPERAND_ACTION_MASK_READ;
  access.locked = (d.attributes & ZYDIS_ATTRIB_HAS_LOCK) || d.mnemonic == ZYDIS_MNEMONIC_XCHG;
  access.thread_local_base = op.mem.segment == ZYDIS_REGISTER_FS;
  access.repeated = d.attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
  access.only_if_equal = d.mnemonic == ZYDIS_MNEMONIC_CMPXCHG && !access.thread_local_base;

  bool stack = access.base == RSP && op.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN;
  access.pushes_or_pops = stack;
  access.short_address = d.address_width == 32 && !stack;
  if (stack && access.writes) access.displacement = -u64{access.size};
  if (in.saves_x87 && access.size > 512) access.size = kExtendedState;
  if (access.writes && d.avx.mask.reg > ZYDIS_REGISTER_K0 && op.element_size >= 8) {
    access.mask = d.avx.mask.reg - ZYDIS_REGISTER_K0;
    access.element = op.element_size / 8;
  }
  return access;
}

}  // namespace

void find_accesses(Instruction& in, const ZydisDecodedInstruction& d, const ZydisDecodedOperand* operands) {
  if (touches_nothing(d)) return;
  for (const ZydisDecodedOperand& op : std::span(operands, d.operand_count)) {
    bool plain = op.type == ZYDIS_OPERAND_TYPE_MEMORY && op.mem.type == ZYDIS_MEMOP_TYPE_MEM && op.mem.segment != ZYDIS_REGISTER_GS;
    if (plain && op.size >= 8 && in.access_count < std::size(in.accesses)) in.accesses[in.access_count++] = access_of(in, d, op);
  }
}

}  // namespace softticks
