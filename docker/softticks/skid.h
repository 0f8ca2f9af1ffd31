// Lets a time slice of a recording end between any two instructions.
//
// The tick budget runs out only at the head of a block, so without this no thread
// would ever be stopped between the load and the store of `x++`.
#pragma once

#include <vector>

#include "instruction.h"

namespace softticks {

// Returns a random number below a bound, which differs from run to run.
u64 draw(u64 bound);

class Skid {
 public:
  enum Move {
    Step,    // over this instruction
    Stop,    // here
    RunOut,  // to the next block that ends in a tick, and stop there
  };

  // Must be asked before each instruction, from where the budget ran out.
  Move before(const Instruction& in, u64 ticks);

 private:
  u64 steps_ = 0;
  u64 distance_ = 0;
  u64 first_ticks_ = 0;
  u64 ticks_ = 0;
  std::vector<u64> since_tick_;
  bool running_out_ = false;
};

}  // namespace softticks
