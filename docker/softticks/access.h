// The parts of softticks that need Zydis's own view of an instruction.
#pragma once

#include <Zydis/Zydis.h>

#include <string>

#include "instruction.h"

namespace softticks {

const ZydisDecoder* decoder();

void find_accesses(Instruction& in, const ZydisDecodedInstruction& d, const ZydisDecodedOperand* operands);

// Returns a JSON list of the instructions in some code, for the service. It ends at the first invalid one.
std::string describe(u64 address, const u8* code, size_t size);

}  // namespace softticks
