#include "translator.h"

#include <sys/syscall.h>

#include <algorithm>
#include <bit>

#include "process.h"

namespace softticks {
namespace {

constexpr bool fits_32_bits(u64 value) { return value <= INT32_MAX; }
constexpr u16 kLookupRegisters = bit(RCX) | bit(RDX);
constexpr u32 kSyscallNumbers = 512;

// softticks must see these calls, or the kernel must see the thread's true signal mask and stack.
bool needs_a_stop(u32 number) { return changes_memory(number) || number == SYS_rt_sigprocmask || number == SYS_sigaltstack; }

}  // namespace

Translator::Translator(Region& region, u64 base, Range area, u64* buckets, u32 id)
    : memory_(reinterpret_cast<u8*>(&region)), base_(base), area_(area), buckets_(buckets), id_(id) {
  clear();
}

void Translator::clear() {
  points.clear();
  exits.clear();
  probes.clear();
  blocks.clear();
  at_ = area_.begin;
  constants_ = area_.end;
  saved_ = bit(R11);
  flags_ = 0;
}

const Point& Translator::point_at(u32 offset) const {
  return std::ranges::upper_bound(points, offset, {}, &Point::offset)[-1];
}

bool Translator::block(std::span<const Instruction> instructions, bool guarded) {
  const Instruction& last = instructions.back();
  u64 first = instructions.front().address;
  // A jump to its replacement may be written over a block's start. No link may lie there, or aiming it would spoil that jump.
  auto leave_room = [this, jump_end = at_ + 5] {
    while (at_ < jump_end) emit({0x90});
  };
  if (has_timeline ? last.is_clocked() : last.is_tick()) count_branch(first, last.is_tick());
  if (style == Style::Marking && buckets_) {
    mark(first);
    note_block({first, last.next()});
  }
  for (const Instruction& in : instructions) {
    mark(in.address, Point::kStart);
    if (guarded) guard_code(in);
    if (in.uses_r11) lend_r11(in.address);
    if (sites) instrument(in);
    if (in.kind == Instruction::Plain) {
      plain(in);
    } else {
      if (in.kind == Instruction::Jump) leave_room();
      branch(in);
    }
  }
  if (last.kind == Instruction::Plain) {
    mark(last.next());  // a watchpoint stops at the padding, when the instruction has run
    leave_room();
    reclaim_r11(last.next());
    jump(last.next());
  } else if (last.kind == Instruction::Syscall) {
    leave_room();
  }
  saved_ = bit(R11);
  flags_ = 0;
  return last.is_tick();
}

void Translator::probes_only(const Instruction& in) {
  mark(in.address);
  if (in.uses_r11 && in.access_count) lend_r11(in.address);
  instrument(in);
  reclaim_r11(in.address);
}

// Counting at the head of the block keeps the compare next to its branch, where
// the processor fuses the two.
void Translator::count_branch(u64 guest, bool is_tick) {
  mark(guest, Point::kCounting);
  if (has_timeline) {
    emit({0x41, 0xc6, 0x03, is_tick});  // mov byte [r11], is_tick
  } else {
    emit({0x45, 0x88, 0x1b});  // mov [r11], r11b
  }
  emit({0x4d, 0x8d, 0x5b, 0x01});  // lea r11, [r11+1]
  flags_ |= Point::kPrepaid;
}

// Compares the instruction with memory in one or two overlapping pieces.
void Translator::guard_code(const Instruction& in) {
  borrow(RCX);
  borrow(RDX);
  mark(in.address, Point::kHalfDone);
  size_t size = std::bit_floor<size_t>(in.length);
  for (size_t at = 0;; at = in.length - size) {
    u64 expected = 0;
    memcpy(&expected, in.bytes + at, size);
    load_constant(RDX, in.address + at);
    if (size == 8) emit({0x48});
    if (size >= 4) emit({0x8b, 0x12});                          // mov rdx or edx, [rdx]
    if (size < 4) emit({0x0f, size == 1 ? 0xb6 : 0xb7, 0x12});  // movzx edx, [rdx]
    load_constant(RCX, -expected);
    emit({0x48, 0x8d, 0x0c, 0x11});  // lea rcx, [rcx+rdx]
    emit({0xe3, 1, kInt3});          // jrcxz over the trap
    if (at + size == in.length) break;
  }
  give_back(RCX);
  give_back(RDX);
  mark(in.address);
}

void Translator::plain(const Instruction& in) {
  if (in.saves_x87) guard_x87_state(in.address);
  if (in.is_x87) {
    emit({0xc6, 0x05});  // mov byte [ran_x87], 1
    relative(offsetof(Region, ran_x87), 1);
    emit({1});
  }
  if (in.rip_relative) {
    rebased(in);
  } else {
    emit(in.bytes, in.length);
  }
}

// Emits a rip-relative instruction so that it reaches the same memory from here.
void Translator::rebased(const Instruction& in) {
  int reg_field = in.bytes[in.modrm_at] & 0x38;
  if (in.is_lea) return load_constant(reg_field >> 3 | (in.rex & 4) << 1, in.target);

  bool absolute = fits_32_bits(in.target) && in.legacy && !(in.rex & 2);
  if (!absolute) {
    borrow(in.spare);
    mark(in.address);
    load_constant(in.spare, in.target);
  }
  emit(in.bytes, in.modrm_at);
  if (absolute) {
    emit({reg_field | 4, 0x25});
    emit32(in.target);
  } else {
    emit({reg_field | in.spare});
  }
  size_t immediate_at = in.modrm_at + 5;
  emit(in.bytes + immediate_at, in.length - immediate_at);
  if (!absolute) {
    mark(in.next());
    give_back(in.spare);
  }
}

// The x87 unit remembers the host address of its last instruction. Leaving the
// cache corrects that, so the thread must leave before the guest can look.
void Translator::guard_x87_state(u64 guest) {
  borrow(RCX);
  mark(guest);
  load(RCX, offsetof(Region, ran_x87));
  emit({0xe3, 1, kInt3});  // jrcxz over the trap
  give_back(RCX);
  mark(guest);
}

void Translator::branch(const Instruction& in) {
  if (!in.uses_r11) reclaim_r11(in.address);
  switch (in.kind) {
    case Instruction::Branch:
      emit({0x0f, 0x80 | (in.opcode & 15)});
      return exit_to(in.target);
    case Instruction::Loop:  // it has only an 8-bit form
      emit({in.opcode, 2});
      flags_ = 0;
      mark(in.next());
      emit({0xeb, 5});
      return jump(in.target);
    case Instruction::Call:
      push_return_address(in.next());
      flags_ = 0;
      return jump(in.target);
    case Instruction::Jump:
      emit({0xe9});
      return exit_to(in.target);
    case Instruction::Syscall:
      if (page_of(in.address) == kRRPage) return call_in_place(in);
      emit(in.bytes, in.length);
      mark(in.next(), Point::kAfterSyscall);
      return emit({kInt3});
    default:
      return indirect(in);
  }
}

// rr's system call buffer spares a stop only if the call is made from rr's page. A ret follows
// it there, so the thread goes with a stack of one word, which leads back into the cache.
void Translator::call_in_place(const Instruction& in) {
  borrow(RCX);
  mark(in.address, Point::kInPlace);
  for (u32 number = 0; number < kSyscallNumbers; number++) {
    if (!needs_a_stop(number)) continue;
    emit({0x8d, 0x88});  // lea ecx, [rax-number]
    emit32(-number);
    emit({0xe3, 2, 0xeb, 1, kInt3});  // jrcxz to the trap, or else jump over it
  }
  give_back(RCX);
  borrow(RSP);
  mark(in.address);
  constexpr u32 kToGo = 7 + 6;  // the two instructions below
  u32 way_back = constant(base_ + at_ + kToGo);
  point_stack_at(way_back);
  emit({0xff, 0x25});  // jmp [address]
  relative(constant(in.address));
  mark(in.next());
  give_back(RSP);
  reclaim_r11(in.next());
  jump(in.next());
}

void Translator::indirect(const Instruction& in) {
  IndirectKind kind = in.kind == Instruction::Return ? kReturnSite : in.is_call() ? kCallSite : kJumpSite;
  borrow(RCX);
  borrow(RDX);
  mark(in.address);
  emit({0xc7, 0x05});  // mov dword [site], ...
  relative(offsetof(Region, site), 4);
  emit32((points.size() - 1) << 2 | kind);
  load_target(in);
  if (in.kind != Instruction::Return) {
    flags_ |= Point::kHalfDone;
    mark(in.address);
    reclaim_r11(in.address);
    if (in.is_call()) push_return_address(in.next());
  }
  flags_ = Point::kTargetInRdx;
  mark(0);
  if (!buckets_) return emit({kInt3});
  // Each branch has its own jump, so that the processor predicts it separately.
  load_constant(RCX, (base_ + (reinterpret_cast<u8*>(buckets_) - memory_)) / 8);
  emit({0x66, 0x89, 0xd1});              // mov cx, dx
  emit({0xff, 0x24, 0xcd, 0, 0, 0, 0});  // jmp [rcx*8]
}

void Translator::load_target(const Instruction& in) {
  if (in.kind == Instruction::Return) {
    emit({0x5a});  // pop rdx
  } else if (in.rip_relative) {
    load_constant(RDX, in.target);
    emit({0x48, 0x8b, 0x12});  // mov rdx, [rdx]
  } else {
    emit({0x48 | (in.rex & 3), 0x8b, (in.bytes[in.modrm_at] & 0xc7) | RDX << 3});  // mov rdx, operand
    emit(in.bytes + in.modrm_at + 1, in.length - in.modrm_at - 1);
  }
}

// One 8-byte push, as a call makes: a watchpoint must not see half of it.
void Translator::push_return_address(u64 address) {
  if (fits_32_bits(address)) {
    emit({0x68});
    return emit32(address);
  }
  emit({0xff, 0x35});
  relative(constant(address));
}

u32 Translator::constant(u64 value) {
  constants_ -= sizeof value;
  memcpy(memory_ + constants_, &value, sizeof value);
  return constants_;
}

void Translator::jump(u64 guest) {
  mark(guest);
  emit({0xe9});
  exit_to(guest);
}

void Translator::stop(u64 guest) {
  mark(guest);
  emit({kInt3});
}

void Translator::lookup_miss() {
  points.push_back({0, at_, bit(R11) | kLookupRegisters, Point::kTargetInRdx});
  emit({kInt3});
}

void Translator::landing(u64 guest) {
  u64& bucket = buckets_[guest % kBuckets];
  u32 next_in_chain = bucket - base_;
  bucket = base_ + at_;
  saved_ |= kLookupRegisters;
  mark(0, Point::kTargetInRdx);
  if (fits_32_bits(guest)) {
    emit({0x48, 0x8d, 0x8a});  // lea rcx, [rdx-guest]
    emit32(-guest);
  } else {
    load_constant(RCX, -guest);
    emit({0x48, 0x8d, 0x0c, 0x11});  // lea rcx, [rcx+rdx]
  }
  emit({0xe3, 5, 0xe9});  // jrcxz over the jump
  relative(next_in_chain);
  mark(guest);
  give_back(RCX);
  give_back(RDX);
}

// Puts the guest's value in r11, where it stays until the block ends.
void Translator::lend_r11(u64 guest) {
  if (flags_ & Point::kCursorSaved) return;
  store(offsetof(Region, cursor), R11);
  flags_ |= Point::kCursorSaved;
  mark(guest);
  give_back(R11);
  mark(guest);
}

void Translator::reclaim_r11(u64 guest) {
  if (!(flags_ & Point::kCursorSaved)) return;
  mark(guest);
  borrow(R11);
  mark(guest);
  load(R11, offsetof(Region, cursor));
  flags_ &= ~Point::kCursorSaved;
  mark(guest);
}

void Translator::mark(u64 guest, u16 flags) { points.push_back({guest, at_, saved_, static_cast<u16>(flags_ | flags)}); }

void Translator::borrow(Gpr reg) {
  store(slot_of(reg), reg);
  saved_ |= bit(reg);
}

void Translator::give_back(Gpr reg) {
  load(reg, slot_of(reg));
  saved_ &= ~bit(reg);
}

void Translator::exit_to(u64 guest) {
  exits.push_back({hole(), guest});
}

u32 Translator::hole() {
  emit32(0);
  return at_ - 4;
}

void Translator::aim(u32 site, u32 destination) {
  u32 displacement = destination - (site + 4);
  memcpy(memory_ + site, &displacement, sizeof displacement);
}

void Translator::emit(std::initializer_list<int> bytes) {
  for (int byte : bytes) memory_[at_++] = byte;
}

void Translator::emit(const void* bytes, size_t size) {
  memcpy(memory_ + at_, bytes, size);
  at_ += size;
}

void Translator::relative(u32 destination, int bytes_after) { emit32(destination - (at_ + 4 + bytes_after)); }

void Translator::store(u32 slot, int reg) {
  emit({0x48 | (reg & 8) >> 1, 0x89, (reg & 7) << 3 | 5});
  relative(slot);
}

void Translator::load(int reg, u32 slot) {
  emit({0x48 | (reg & 8) >> 1, 0x8b, (reg & 7) << 3 | 5});
  relative(slot);
}

void Translator::load_constant(int reg, u64 value) {
  bool wide = !fits_32_bits(value);
  emit({0x40 | wide << 3 | reg >> 3, 0xb8 | (reg & 7)});
  emit(&value, wide ? 8 : 4);
}

}  // namespace softticks
