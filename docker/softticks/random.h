// RDRAND and RDSEED, whose values rr does not record.
#pragma once

#include "instruction.h"

namespace softticks {

// Replaces the result of one that has just run with a value that a replay repeats.
void repeat_random(pid_t tid, const Instruction& in, Regs& regs);

}  // namespace softticks
