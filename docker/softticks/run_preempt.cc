// The part of a Run that decides where a thread is preempted.

#include <algorithm>

#include "aim.h"
#include "process.h"
#include "run.h"
#include "tracee.h"

namespace softticks {

// The signal stops the thread before it runs any further.
void Run::preempt() {
  counter_.raise_overflow();
  overflowed_ = true;
}

// Returns false if the thread must first go one instruction further.
bool Run::end_slice() {
  Skid::Move move = skids ? skid_.before(Instruction::fetch(tid_, regs_.rip), counter_.count) : Skid::Stop;
  if (move == Skid::Stop) preempt();
  if (move == Skid::RunOut) limit_ = counter_.count + 1;
  return move != Skid::Step;
}

// Returns how many ticks may run before the aim must be followed again. Its stops trap as hardware breakpoints do.
u64 Run::follow_aim() {
  Aim& aim = the_aim();
  bool alone = counter_.process.use_count() == 1;
  if (!aim.is_set() || overflowed_ || alone) return kWindow;
  const Maps& maps = counter_.process->maps;
  const std::vector<u64>& stops = aim.stops(tid_, maps);
  u64 ticks = counter_.earlier + counter_.count;
  if (aim.holds(tid_, std::ranges::count(stops, regs_.rip) ? regs_.rip : 0, ticks)) preempt();
  u64 rest = aim.rest_left(tid_, ticks);
  hardware_breakpoints_ = tracee::hardware_breakpoints(tid_);
  if (!rest) hardware_breakpoints_.insert(hardware_breakpoints_.end(), stops.begin(), stops.end());
  cache_->code().sync(tid_, maps, hardware_breakpoints_);
  return rest ?: kWindow;
}

}  // namespace softticks
