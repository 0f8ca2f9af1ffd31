#include "aim.h"

#include <unistd.h>

#include <charconv>
#include <ranges>
#include <utility>

#include "counter.h"
#include "instruction.h"
#include "log.h"
#include "skid.h"
#include "tracee.h"

namespace softticks {
namespace {

constexpr u64 kMillisecond = 1'000'000;
// A held thread lets the others have this many turns, which is enough to start a thread.
constexpr u64 kLeastTurns = 12;
// It then waits for sleepers too, unless a recording has already lost this long to that.
constexpr u64 kMostWaiting = 1000 * kMillisecond;

bool parse_hex(std::string_view text, u64& value) {
  auto [end, error] = std::from_chars(text.begin(), text.end(), value, 16);
  return end == text.end() && error == std::errc();
}

}  // namespace

Aim& the_aim() {
  static Aim& aim = immortal<Aim>();
  return aim;
}

bool Aim::parse(std::string_view list) {
  for (auto part : std::views::split(list, ',')) {
    std::string_view text(part.begin(), part.end());
    size_t colon = text.find(':');
    Mark& mark = marks_.emplace_back();
    if (colon == text.npos || !parse_hex(text.substr(0, colon), mark.offset) || !parse_hex(text.substr(colon + 1), mark.code)) return false;
  }
  return is_set();
}

const std::vector<u64>& Aim::stops(pid_t tid, const Maps& maps) {
  if (std::exchange(maps_id_, maps.id) == maps.id) return stops_;
  stops_.clear();
  for (const Text& text : maps.text) {
    for (const Mark& mark : marks_) {
      u64 address = text.range.begin + mark.offset - text.origin.offset, code = 0;
      if (!text.range.contains(address) || !tracee::peek(tid, address, &code, sizeof code) || code != mark.code) continue;
      stops_.insert(stops_.end(), {address, Instruction::fetch(tid, address).next()});
    }
  }
  return stops_;
}

u64 Aim::rest_left(pid_t tid, u64 ticks) {
  u64 until = threads_[tid].rests_until;
  bool awaited = hold_.tid && !hold_.met;
  return awaited || until < ticks ? 0 : until - ticks;
}

// Rests grow, so that a hot instruction costs a few hundred holds however long the run.
void Aim::rest(pid_t tid, u64 ticks) {
  Thread& thread = threads_[tid];
  thread.rests_until = ticks + draw(thread.longest_rest);
  thread.longest_rest += thread.longest_rest / 8;
}

bool Aim::holds(pid_t tid, u64 stop, u64 ticks) {
  bool others_ran = std::exchange(last_to_run_, tid) != tid;
  if (hold_.tid == tid) {
    if (stop == hold_.stop && ticks == hold_.ticks && keeps_waiting(others_ran)) return true;
    if (!hold_.met) waited_in_vain_ += monotonic_now() - hold_.since;
    hold_ = {};
    rest(tid, ticks);
    return false;
  }
  if (!stop) return false;
  reached_ = true;
  if (hold_.tid && Counter::of(hold_.tid)) {
    hold_.met = true;
    rest(tid, ticks);
    return false;
  }
  // A replay could not tell a second visit within one tick from the first. Those during a rest were not seen.
  Thread& thread = threads_[tid];
  if (std::exchange(thread.last_visit[stop], ticks) == ticks || ticks <= thread.rests_until || draw(3)) return false;
  u64 patience = waited_in_vain_ < kMostWaiting ? kMillisecond << draw(9) : 0;
  hold_ = {tid, stop, ticks, monotonic_now(), patience};
  return true;
}

bool Aim::keeps_waiting(bool others_ran) {
  u64 waited = monotonic_now() - hold_.since;
  if (hold_.met) return false;
  if (others_ran && hold_.turns++ < kLeastTurns) return true;
  if (waited >= hold_.patience) return false;
  // The others are all blocked. Each turn is an event in the trace, so they get further apart.
  if (!others_ran) usleep(waited / 2000);
  return true;
}

}  // namespace softticks
