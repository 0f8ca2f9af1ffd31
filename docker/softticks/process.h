// Gives each traced process a code cache, keeps it out of the program's way and
// frees it.
#pragma once

#include <memory>

#include "cache.h"
#include "maps.h"

namespace softticks {

class Process {
 public:
  static std::shared_ptr<Process> of(pid_t tid);

  explicit Process(pid_t id) : id_(id) {}
  ~Process();

  // Brings `maps` and `cache` up to date. The cache stays null in rr's own child
  // before its first exec. Returns false if the thread was killed meanwhile.
  bool prepare(pid_t tid);

  Maps maps;
  std::shared_ptr<Cache> cache;

 private:
  pid_t id_;
  u64 maps_version_ = 0;
};

// Reports whether any process has code in a range.
bool holds_code(Range range);

// These three report everything that can change code or the room for a cache.
void note_memory_write(Range range);
void note_exec();
// `imminent` tells that the kernel runs the call next, so a cache in its way goes.
void note_syscall(pid_t tid, u64 number, const Regs& regs, bool imminent);

// Moves what translated code has marked into the open summary.
void collect_marks();

bool changes_memory(u64 syscall_number);

}  // namespace softticks
