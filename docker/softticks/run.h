// One resume of one thread, from rr's request to the stop that rr gets to see.
//
// The thread really runs while rr waits, so rr's timers, its interrupts and the
// stops of other threads work as they do with a hardware counter.
#pragma once

#include <signal.h>

#include <memory>
#include <optional>
#include <vector>

#include "cache.h"
#include "clock.h"
#include "counter.h"
#include "skid.h"

namespace softticks {

// Does what ptrace(2) does for a request that resumes a thread.
long resume(int request, pid_t tid, u64 signal);

// Takes a status from waitid(2), which it may rewrite. Returns false if the stop
// was softticks' own and the thread is running again.
bool report_to_rr(siginfo_t& status);

constexpr int kSyscallStop = SIGTRAP | 0x80;

class Run {
 public:
  Run(Counter& counter, int request, const Regs& regs);

  // Each returns true if the thread is at a stop for rr, and false if it runs.
  bool start();
  bool finish_untraced_call();
  bool on_stop(siginfo_t& status);

  // Must be called with the stop that rr gets.
  void stop_clock(const siginfo_t& status);

 private:
  struct Stop {
    int signal = 0;  // 0 unless this is a signal-delivery stop
    siginfo_t info{};

    bool is_trap(int code) const { return signal == SIGTRAP && info.si_code == code; }
    bool is_fault() const {
      return (signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL) && info.si_code > 0;
    }
  };
  enum class Mode { Cached, CachedStep, Probing, Ringing, InPlace, UntracedCall, Released };

  bool start_single_step();
  bool advance(bool indirect_target = false);
  bool run_cached(u64 host, u64 budget, Mode mode);
  int cached_request() const;
  Cache::Departure leave();
  bool approach();
  bool step_in_place();
  bool step_without_probes();
  bool after_untraced_call(const siginfo_t& status);
  bool after_cached(const Stop& stop, siginfo_t& status);
  bool after_step_in_place(const Stop& stop);
  bool finish_cached_step(bool watchpoint_hit, siginfo_t& status);
  void report_trap(siginfo_t& status, int code, u64 debug_status);
  bool hand_over();
  bool release();
  bool at_hardware_breakpoint() const;

  // run_preempt.cc
  void preempt();
  bool end_slice();
  u64 follow_aim();

  // run_orders.cc
  Instant now() const { return {clock_, regs_.rip}; }
  void start_clock();
  bool ring_if_due(bool resuming);
  bool ring(Ring why);
  bool finish_ring(siginfo_t& status);
  u64 branches_allowed() const;
  std::optional<Instruction> syscall_under_breakpoint() const;
  bool after_probe_stop(const Stop& stop, u64 exit);

  Counter& counter_;
  const pid_t tid_;
  const int request_;
  Regs regs_;
  u64 limit_;
  bool overflowed_ = false;
  Skid skid_;
  u64 sigmask_ = 0;
  Mode mode_ = Mode::InPlace;
  Instruction stepped_;
  std::shared_ptr<Cache> cache_;
  std::vector<u64> hardware_breakpoints_;

  std::optional<Rest> rest_;  // set if there is a clock
  u64 clock_ = 0;
  bool under_orders_ = false;
  bool may_ring_ = false;
  bool was_displaced_ = false;
  Ring ringing_ = Ring::None;
};

}  // namespace softticks
