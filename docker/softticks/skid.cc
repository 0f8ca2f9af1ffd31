#include "skid.h"

#include <algorithm>
#include <random>

namespace softticks {
namespace {

// A step costs as much as thousands of ticks, so most skids are short. rr warns of one past 500 ticks.
constexpr u64 kShortSkid = 32;
constexpr u64 kLongSkid = 256;
constexpr u64 kMostSteps = 400;

}  // namespace

u64 draw(u64 bound) {
  static std::mt19937_64 generator(std::random_device{}());
  return generator() % bound;
}

// A replay finds the stop by its ticks and registers, and takes the first place that has them.
// So it must be at an instruction that has not run since the last tick, which is known only after one.
Skid::Move Skid::before(const Instruction& in, u64 ticks) {
  if (running_out_) return Stop;
  if (!steps_++) {
    first_ticks_ = ticks_ = ticks;
    distance_ = draw(draw(8) ? kShortSkid : kLongSkid);
  }
  if (ticks != ticks_) since_tick_.clear();
  ticks_ = ticks;
  if (ticks != first_ticks_) {
    if (!distance_ && !std::ranges::count(since_tick_, in.address)) return Stop;
    since_tick_.push_back(in.address);
    if (distance_) distance_--;
  }
  running_out_ = steps_ > kMostSteps || !in.translatable || in.steps_specially;
  return running_out_ ? RunOut : Step;
}

}  // namespace softticks
