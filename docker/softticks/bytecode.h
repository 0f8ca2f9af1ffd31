// gdb's agent bytecode, in which probes are written, with four operations of our own.
#pragma once

#include <vector>

#include "common.h"

namespace softticks {

enum Op : u8 {
  kAdd = 0x02, kSub, kMul, kDivSigned, kDivUnsigned, kRemSigned, kRemUnsigned, kLsh, kRshSigned, kRshUnsigned,
  kLogNot = 0x0e, kBitAnd, kBitOr, kBitXor, kBitNot, kEqual, kLessSigned, kLessUnsigned, kExt, kRef8, kRef16, kRef32, kRef64,
  kIfGoto = 0x20, kGoto, kConst8, kConst16, kConst32, kConst64, kReg,
  kDup = 0x28, kPop, kZeroExt, kSwap,
  kPick = 0x32, kRot,

  kRequire = 0xe0,  // pops a word, and makes no record if it is zero
  kExpectReturn,    // has the return from the function just entered logged
  kSample,          // pushes the word at Region::sampled
  kMask,            // pushes the AVX-512 mask register that the next byte names
};

// gdb's numbers for the general registers, indexed by the processor's.
constexpr u8 kGdbNumbers[16] = {0, 2, 3, 1, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
constexpr u8 kGdbRax = 0, kGdbRcx = 2, kGdbRip = 16, kGdbFlags = 17, kGdbXmm0 = 40;

struct Program {
  std::vector<u8> code;

  Program& op(std::initializer_list<int> bytes) {
    for (int byte : bytes) code.push_back(byte);
    return *this;
  }
  Program& reg(u8 gdb_number) { return op({kReg, 0, gdb_number}); }
  Program& constant(u64 value) {
    op({kConst64});
    for (int shift = 56; shift >= 0; shift -= 8) code.push_back(value >> shift);
    return *this;
  }
};

}  // namespace softticks
