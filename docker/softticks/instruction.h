// One x86-64 instruction, reduced to what translation needs.
#pragma once

#include <sys/types.h>

#include "common.h"

namespace softticks {

enum Gpr : u8 { RAX = 0, RCX = 1, RDX = 2, RBX = 3, RSP = 4, RSI = 6, RDI = 7, R11 = 11 };

constexpr size_t kMaxInstruction = 15;

// Access is one operand in memory.
struct Access {
  u64 displacement = 0;
  u16 size = 0;
  int8_t base = -1;
  int8_t index = -1;
  u8 scale_shift = 0;
  u8 mask = 0;     // the number of the AVX-512 register that picks the elements to write, or 0
  u8 element = 0;  // and their size
  bool writes = false;
  bool reads = false;
  bool locked = false;
  bool pushes_or_pops = false;
  bool repeated = false;  // rcx times
  bool only_if_equal = false;
  bool thread_local_base = false;
  bool short_address = false;
};

struct Instruction {
  enum Kind : u8 {
    Invalid,
    Plain,
    Branch,  // jcc
    Loop,    // loop, jrcxz
    Jump,
    Call,
    IndirectJump,
    IndirectCall,
    Return,
    Syscall,
    Interrupt,
  };

  u64 address = 0;
  u64 target = 0;  // of a direct branch, or of a rip-relative operand
  u8 bytes[kMaxInstruction];
  u8 length = 0;
  Kind kind = Invalid;
  u8 opcode = 0;
  u8 modrm_at = 0;
  u8 rex = 0;
  u8 random_bits = 0;  // the width of the result of rdrand or rdseed
  Gpr spare = RSI;  // a register that a rip-relative instruction does not use
  bool translatable = false;  // if not, it is stepped in place: exact, but slow
  bool legacy = false;        // has no VEX or EVEX prefix
  bool rip_relative = false;
  bool is_lea = false;
  bool uses_r11 = false;
  bool is_x87 = false;
  bool saves_x87 = false;
  bool pushes_flags = false;
  bool steps_specially = false;  // a hardware step does something else than run it once
  u8 access_count = 0;           // found only on request
  Access accesses[2];

  static Instruction decode(u64 address, const u8* code, size_t size, bool with_accesses);
  static Instruction fetch(pid_t tid, u64 address);

  u64 next() const { return address + length; }
  bool is_tick() const { return kind == Branch || kind == Loop; }
  bool is_call() const { return kind == Call || kind == IndirectCall; }

  // Reports whether it advances the timeline's clock. A jump forwards need not.
  bool is_clocked() const {
    return is_tick() || is_call() || kind == Return || kind == IndirectJump || (kind == Jump && target <= address);
  }
};

}  // namespace softticks
