// The code that each style adds before an instruction.

#include <algorithm>
#include <bit>

#include "bytecode.h"
#include "translator.h"

namespace softticks {
namespace {

constexpr int kGs = 0x65;
constexpr int kAddress32 = 0x67;

Program address_of(const Access& access) {
  Program program;
  program.constant(access.displacement);
  if (access.base >= 0) program.reg(kGdbNumbers[access.base]).op({kAdd});
  if (access.index >= 0) program.reg(kGdbNumbers[access.index]).op({kConst8, access.scale_shift, kLsh, kAdd});
  if (access.short_address) program.op({kZeroExt, 32});
  return program;
}

// Goes on from the address to the count or mask, and the flags.
Program with_extent(Program address, const Access& access) {
  if (access.repeated) {
    address.reg(kGdbRcx);
  } else {
    address.op({access.mask ? kMask : kConst8, access.mask});
  }
  return address.reg(kGdbFlags);
}

// Leaves the address, the count or mask, the flags and the sample.
Program program_for(const Access& access) {
  Program program = address_of(access);
  if (access.only_if_equal) {  // a cmpxchg that fails changes nothing
    program.op({kDup, kRef8 + std::countr_zero(access.size)}).reg(kGdbRax).op({kZeroExt, 8 * access.size, kEqual, kRequire});
  }
  return with_extent(program, access).op({kSample});
}

// The slot that a return gives up. A jump is taken to give up the one below the stack
// pointer, as longjmp and the unwinder have by then done with all of the frames that they leave.
std::optional<Access> slot_left(const Instruction& in) {
  if (in.kind != Instruction::Return && in.kind != Instruction::IndirectJump) return {};
  return Access{.displacement = in.kind == Instruction::Return ? 0 : -8ULL, .size = 1, .base = RSP};
}

}  // namespace

void Translator::instrument(const Instruction& in) {
  auto [first, end] = sites->equal_range(in.address);
  for (; first != end; ++first) probe({Record::Hit, in.address, first->second.values, first->second.id}, first->second.program);
  if (style == Style::Steps) log_registers(in.address);
  if (auto slot = slot_left(in); slot && style == Style::Marking) {
    slot->displacement += kLeavePlane;
    mark_shadow(*slot);
  } else if (slot && style == Style::Leaves) {
    watch(kLeaveTable, {Record::Leave, in.address, 2, 0, *slot}, address_of(*slot).reg(kGdbRax).code);
  }
  if (style == Style::Plain || style == Style::Leaves) return;
  for (const Access& access : std::span(in.accesses, in.access_count)) {
    if (is_about_sharing(style)) {
      note_sharing(in.address, access, with_extent(address_of(access), access));
    } else if (access.writes || style == Style::Accesses) {
      note_access(in.address, access);
    }
  }
}

void Translator::log_registers(u64 guest) {
  static const Program& everything = []() -> Program& {
    Program& program = immortal<Program>();
    for (u8 number = 0; number < kGdbRip; number++) program.reg(number);
    return program.reg(kGdbFlags);
  }();
  probe({Record::Step, guest, kGdbRip + 1}, everything.code);
}

void Translator::note_access(u64 guest, const Access& access) {
  bool simple = !access.repeated && !access.thread_local_base && access.size <= 64;
  if (style == Style::Marking && simple) return mark_shadow(access);
  Probe details{access.writes ? Record::Write : Record::Read, guest, 4, 0, access};
  if (style == Style::Steps || !simple) return probe(details, program_for(access).code);
  watch(std::bit_width(access.size - 1U), details, program_for(access).code);
}

// Repeats a store in the shadow, with all bits set.
void Translator::mark_shadow(Access access) {
  while (access.size) {
    u32 size = std::bit_floor(std::min<u32>(access.size, 8));
    emit({kGs, kAddress32});
    if (size == 2) emit({0x66});
    memory_operation(size == 8, size == 1 ? 0xc6 : 0xc7, 0, access);
    emit("\xff\xff\xff\xff", std::min<u32>(size, 4));
    access.displacement += size;
    access.size -= size;
  }
}

// Runs a probe if a table has the address. The probe is rarely needed, so it lies out of the way.
void Translator::watch(size_t table, const Probe& details, std::span<const u8> program) {
  if (!cold) return probe(details, program);
  borrow(RCX);
  mark(details.guest);
  memory_operation(false, 0x8d, RCX, details.access);  // lea ecx, [address]
  emit({0x0f, 0xb7, 0xc9, kGs, 0x0f, 0xb6, 0x89});     // movzx ecx, cx; movzx ecx, byte gs:[rcx+table]
  emit32(table * kTableSize);
  emit({0xe3, 5, 0xe9});  // jrcxz over the jump
  relative(cold->at_);
  begin_cold(details.guest);
  cold->probe(details, program);
  end_cold();
  give_back(RCX);
  mark(details.guest);
}

void Translator::begin_cold(u64 guest) {
  cold->saved_ = saved_;
  cold->flags_ = flags_;
  cold->mark(guest);
}

void Translator::end_cold() {
  cold->emit({0xe9});
  cold->relative(at_);
}

// Appends a record to the log: the cursor, the probe's number and what the program leaves.
// It traps once the record is complete if the log is then below its floor.
void Translator::probe(Probe details, std::span<const u8> program) {
  u16 borrowed = (bit(RSP) | bit(RAX) | bit(RCX) | bit(RDX)) & ~saved_;
  u32 number = probes.size();
  details.prepaid = flags_ & Point::kPrepaid;
  mark(details.guest);
  for (Gpr reg : {RAX, RCX, RDX, RSP}) {
    if (borrowed & bit(reg)) borrow(reg);
  }
  mark(details.guest);
  point_stack_at(offsetof(Region, flags) + 8);
  emit({0x9c});  // pushfq
  flags_ |= Point::kInProbe;
  mark(details.guest);
  details.begin = at_;
  load(RSP, offsetof(Region, log_at));
  if (flags_ & Point::kCursorSaved) {
    emit({0xff, 0x35});  // push [cursor]
    relative(offsetof(Region, cursor));
  } else {
    emit({0x41, 0x53});  // push r11
  }
  emit({0x68});  // push the number
  emit32(id_ << Probe::kNumberBits | number);

  Escapes escapes;
  compile(program, details.guest, escapes);
  emit({0xeb, 12});  // over the next two
  details.unreadable = at_;
  for (u32 site : escapes.unreadable) aim(site, at_);
  load(RAX, offsetof(Region, log_at));
  emit({0xc6, 0x40, -9, 1, 0x90});  // mov byte [rax-9], 1: the top of the number's word
  commit_record(details.values);
  for (u32 site : escapes.unwanted) aim(site, at_);

  point_stack_at(offsetof(Region, flags));
  emit({0x9d});  // popfq
  flags_ &= ~Point::kInProbe;
  mark(details.guest);
  for (Gpr reg : {RAX, RCX, RDX, RSP}) {
    if (borrowed & bit(reg)) give_back(reg);
  }
  mark(details.guest);
  probes.push_back(details);
}

void Translator::commit_record(u32 values) {
  load(RAX, offsetof(Region, log_at));
  emit({0x48, 0x2d});  // sub rax, the record's size
  emit32(8 * (2 + values));
  store(offsetof(Region, log_at), RAX);
  emit({0x48, 0x3b, 0x05});  // cmp rax, [log_floor]
  relative(offsetof(Region, log_floor));
  emit({0x73, 1, kInt3});  // jae over the trap
}

void Translator::point_stack_at(u32 slot) {
  emit({0x48, 0x8d, 0x25});  // lea rsp, [slot]
  relative(slot);
}

// Emits an instruction whose memory operand is the low 32 bits of an access's address.
void Translator::memory_operation(bool wide, int opcode, int reg, const Access& access) {
  constexpr int no_base = 5, no_index = 4;
  int base = access.base < 0 ? no_base : access.base;
  int index = access.index < 0 ? no_index : access.index;
  emit({0x40 | wide << 3 | (index & 8) >> 2 | base >> 3, opcode, (access.base < 0 ? 0x04 : 0x84) | reg << 3});
  emit({access.scale_shift << 6 | (index & 7) << 3 | (base & 7)});
  emit32(access.displacement);
}

void Translator::note_block(Range guest) {
  emit({0xc6, 0x05});  // mov byte [ran+number], 1
  relative(offsetof(Region, ran) + blocks.size(), 1);
  emit({1});
  blocks.push_back(guest);
}

const Probe& Translator::probe_at(u32 offset) const {
  return std::ranges::upper_bound(probes, offset, {}, &Probe::begin)[-1];
}

}  // namespace softticks
