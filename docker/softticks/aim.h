// Aims a recording's preemptions at a few instructions: the two ends of a race.
//
// A thread that comes to one, or has just run it, may be held there until another
// thread has come to one too. rr must run with --always-switch, or it would go on with the same thread.
#pragma once

#include <map>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "maps.h"

namespace softticks {

class Aim {
 public:
  // Takes a list of OFFSET:CODE in hexadecimal: where an instruction is in its file, and
  // the 8 bytes there as a little-endian number. That finds it whatever the file's name and address.
  bool parse(std::string_view list);
  bool is_set() const { return !marks_.empty(); }
  bool was_reached() const { return reached_; }

  // Returns the addresses just before and just after the instructions.
  const std::vector<u64>& stops(pid_t tid, const Maps& maps);

  // Returns how many ticks a thread runs before it must trap at the stops again.
  u64 rest_left(pid_t tid, u64 ticks);

  // Reports whether a thread must give way now. `stop` is the one that it is at, or 0.
  bool holds(pid_t tid, u64 stop, u64 ticks);

 private:
  struct Mark {
    u64 offset;
    u64 code;
  };
  struct Thread {
    u64 rests_until = 0;
    u64 longest_rest = 16;
    std::map<u64, u64> last_visit;  // the ticks, by stop
  };
  struct Hold {
    pid_t tid = 0;
    u64 stop = 0;
    u64 ticks = 0;
    u64 since = 0;  // these two in nanoseconds
    u64 patience = 0;
    u64 turns = 0;
    bool met = false;
  };

  bool keeps_waiting(bool others_ran);
  void rest(pid_t tid, u64 ticks);

  std::vector<Mark> marks_;
  std::vector<u64> stops_;
  u64 maps_id_ = 0;
  std::unordered_map<pid_t, Thread> threads_;
  Hold hold_;
  pid_t last_to_run_ = 0;
  u64 waited_in_vain_ = 0;
  bool reached_ = false;
};

Aim& the_aim();

}  // namespace softticks
