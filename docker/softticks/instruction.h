// One x86-64 instruction, reduced to what translation needs.
#pragma once

#include <sys/types.h>

#include "common.h"

namespace softticks {

enum Gpr : u8 { RAX = 0, RCX = 1, RDX = 2, RBX = 3, RSI = 6, RDI = 7, R11 = 11 };

constexpr size_t kMaxInstruction = 15;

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

  static Instruction decode(u64 address, const u8* code, size_t size);
  static Instruction fetch(pid_t tid, u64 address);

  u64 next() const { return address + length; }
  bool is_tick() const { return kind == Branch || kind == Loop; }
  bool is_call() const { return kind == Call || kind == IndirectCall; }
};

}  // namespace softticks
