// Compiles a probe's program. Its stack is the log, and it may use rax, rcx, rdx and the flags.

#include <algorithm>
#include <map>

#include "bytecode.h"
#include "translator.h"

namespace softticks {
namespace {

using namespace std::literals;

// The operations that are always the same code.
std::string_view fixed_code(u8 op) {
  switch (op) {
    case kAdd: return "\x58\x48\x01\x04\x24"sv;                                   // pop rax; add [rsp], rax
    case kSub: return "\x58\x48\x29\x04\x24"sv;                                   // sub
    case kBitAnd: return "\x58\x48\x21\x04\x24"sv;                                // and
    case kBitOr: return "\x58\x48\x09\x04\x24"sv;                                 // or
    case kBitXor: return "\x58\x48\x31\x04\x24"sv;                                // xor
    case kBitNot: return "\x48\xf7\x14\x24"sv;                                    // not [rsp]
    case kMul: return "\x59\x58\x48\x0f\xaf\xc1\x50"sv;                           // imul rax, rcx
    case kDivSigned: return "\x59\x58\x48\x99\x48\xf7\xf9\x50"sv;                 // cqo; idiv rcx; push rax
    case kRemSigned: return "\x59\x58\x48\x99\x48\xf7\xf9\x52"sv;                 // push rdx
    case kDivUnsigned: return "\x59\x58\x31\xd2\x48\xf7\xf1\x50"sv;               // div rcx; push rax
    case kRemUnsigned: return "\x59\x58\x31\xd2\x48\xf7\xf1\x52"sv;               // push rdx
    case kLsh: return "\x59\x48\xd3\x24\x24"sv;                                   // pop rcx; shl [rsp], cl
    case kRshSigned: return "\x59\x48\xd3\x3c\x24"sv;                             // sar
    case kRshUnsigned: return "\x59\x48\xd3\x2c\x24"sv;                           // shr
    case kLogNot: return "\x59\x31\xc0\x48\x85\xc9\x0f\x94\xc0\x50"sv;            // test rcx, rcx; sete al
    case kEqual: return "\x59\x5a\x31\xc0\x48\x39\xca\x0f\x94\xc0\x50"sv;         // cmp rdx, rcx; sete al
    case kLessSigned: return "\x59\x5a\x31\xc0\x48\x39\xca\x0f\x9c\xc0\x50"sv;    // setl
    case kLessUnsigned: return "\x59\x5a\x31\xc0\x48\x39\xca\x0f\x92\xc0\x50"sv;  // setb
    case kDup: return "\xff\x34\x24"sv;
    case kPop: return "\x58"sv;
    case kSwap: return "\x58\x59\x50\x51"sv;
    case kRot: return "\x58\x59\x5a\x50\x52\x51"sv;
    default: return {};
  }
}

size_t operand_size(u8 op) {
  switch (op) {
    case kExt: case kZeroExt: case kConst8: case kPick: case kMask: return 1;
    case kIfGoto: case kGoto: case kConst16: case kReg: return 2;
    case kConst32: return 4;
    case kConst64: return 8;
    default: return 0;
  }
}

}  // namespace

void Translator::compile(std::span<const u8> program, u64 guest, Escapes& escapes) {
  std::map<u64, u32> starts;
  std::vector<std::pair<u32, u64>> jumps;
  for (size_t at = 0; at < program.size();) {
    starts[at] = at_;
    u8 op = program[at++];
    u64 operand = 0;
    for (size_t end = std::min(at + operand_size(op), program.size()); at < end; at++) operand = operand << 8 | program[at];
    if (op == kIfGoto || op == kGoto) {
      op == kIfGoto ? emit({0x58, 0x48, 0x85, 0xc0, 0x0f, 0x85}) : emit({0xe9});  // pop rax; test rax, rax; jnz
      jumps.emplace_back(hole(), operand);
    } else {
      operation(op, operand, guest, escapes);
    }
  }
  for (auto [site, target] : jumps) aim(site, starts.contains(target) ? starts[target] : at_);
}

void Translator::operation(u8 op, u64 operand, u64 guest, Escapes& escapes) {
  if (std::string_view code = fixed_code(op); !code.empty()) return emit(code.data(), code.size());
  switch (op) {
    case kConst8: case kConst16: case kConst32: case kConst64:
      load_constant(RAX, operand);
      return emit({0x50});
    case kReg:
      return push_register(operand, guest);
    case kExt: case kZeroExt: {
      int shift = 64 - operand;
      return emit({0x58, 0x48, 0xc1, 0xe0, shift, 0x48, 0xc1, op == kExt ? 0xf8 : 0xe8, shift, 0x50});  // shl; sar or shr
    }
    case kRef8: case kRef16: case kRef32: case kRef64:
      emit({0x58, 0x48, 0x3d, 0, 0x10, 0, 0, 0x0f, 0x82});  // pop rax; cmp rax, 4096; jb: a fault would cost a trap
      escapes.unreadable.push_back(hole());
      if (op == kRef64) return emit({0xff, 0x30});  // push [rax]
      return op == kRef32 ? emit({0x8b, 0x00, 0x50}) : emit({0x0f, op == kRef8 ? 0xb6 : 0xb7, 0x00, 0x50});
    case kPick:
      emit({0xff, 0xb4, 0x24});  // push [rsp+...]
      return emit32(8 * operand);
    case kRequire:
      emit({0x58, 0x48, 0x85, 0xc0, 0x0f, 0x84});  // pop rax; test rax, rax; jz
      return escapes.unwanted.push_back(hole());
    case kExpectReturn:
      load(RAX, slot_of(RSP));
      emit({0x0f, 0xb7, 0xc0, 0x48, 0x8d, 0x0d});  // movzx eax, ax; lea rcx, [table]
      relative(offsetof(Region, tables[kLeaveTable]));
      return emit({0xc6, 0x04, 0x01, 1});  // mov byte [rcx+rax], 1
    case kSample:
      load(RAX, offsetof(Region, sampled));
      return emit({0xff, 0x30});
    case kMask:
      return emit({0xc4, 0xe1, 0xfb, 0x93, 0xc0 | static_cast<int>(operand & 7), 0x50});  // kmovq rax, k; push rax
    default:
      emit({0xe9});
      return escapes.unreadable.push_back(hole());
  }
}

void Translator::push_register(u64 gdb_number, u64 guest) {
  int reg = std::ranges::find(kGdbNumbers, gdb_number) - kGdbNumbers;
  if (gdb_number == kGdbRip) {
    load_constant(RAX, guest);
    emit({0x50});
  } else if (u64 xmm = gdb_number - kGdbXmm0; xmm < 16) {
    emit({0x66, xmm < 8 ? 0x48 : 0x4c, 0x0f, 0x7e, 0xc0 | static_cast<int>(xmm & 7) << 3, 0x50});  // movq rax, xmm; push rax
  } else if (gdb_number > kGdbRip || (saved_ & bit(reg))) {
    emit({0xff, 0x35});  // push [...]
    relative(gdb_number > kGdbRip ? offsetof(Region, flags) : slot_of(reg));
  } else {
    emit({0x40 | reg >> 3, 0x50 | (reg & 7)});
  }
}

}  // namespace softticks
