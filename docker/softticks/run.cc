#include "run.h"

#include <sys/syscall.h>
#include <sysexits.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "log.h"
#include "process.h"
#include "random.h"
#include "startup.h"
#include "tracee.h"

namespace softticks {
namespace {

constexpr u64 kTrapFlag = 1 << 8;
constexpr u64 kResumeFlag = 1 << 16;
constexpr u64 kCompatibilityMode = 0x23;  // the code segment of a 32-bit program
constexpr u64 kOwnSignals = tracee::signal_bit(SIGTRAP) | tracee::signal_bit(SIGBUS);

// In replay rr asks for the interrupt 101 ticks early, to allow for a hardware
// counter's skid, and covers the rest by single steps. Skidding on purpose saves
// most of those. The last few are left because they serve the next reverse steps.
constexpr u64 kReplaySkid = 90;

// With a timeline, jumps use up the budget too, so each trap leaves some ticks to go. These few are not worth another.
constexpr u64 kCloseEnough = 30;

// These calls return with their own signal mask still in force, for the signal
// that interrupted them. Setting a mask would block that signal again.
bool has_temporary_sigmask(const Regs& regs) {
  bool sets_mask = regs.orig_rax == SYS_epoll_pwait || regs.orig_rax == SYS_epoll_pwait2;
  return sets_mask && static_cast<long>(regs.rax) == -EINTR;
}

bool at_syscall_entry(pid_t tid) {
  int kind = tracee::syscall_stop(tid);
  return kind == PTRACE_SYSCALL_INFO_ENTRY || kind == PTRACE_SYSCALL_INFO_SECCOMP;
}

// Reports whether resuming only finishes or restarts a system call.
bool inside_syscall(pid_t tid, int request, const Regs& regs) {
  if (static_cast<long>(regs.orig_rax) < 0 || tracee::is_emulating(request)) return false;
  if (tracee::may_restart_syscall(regs)) return true;
  siginfo_t info = tracee::get_siginfo(tid);
  int event = info.si_signo == SIGTRAP ? info.si_code >> 8 : 0;
  return (event > 0 && event != PTRACE_EVENT_STOP) || at_syscall_entry(tid);
}

// After a thread was descheduled in the system call buffer, rr lets it go on from the entry of a call that makes no stop.
bool enters_untraced_call(pid_t tid, int request, const Regs& regs) {
  return request == PTRACE_CONT && page_of(regs.rip) == kRRPage && tracee::syscall_stop(tid) == PTRACE_SYSCALL_INFO_ENTRY;
}

[[noreturn]] void refuse_32_bit_program(pid_t tid) {
  fputs("softticks: 32-bit programs need a hardware counter; build the program for x86-64\n", stderr);
  kill(tid, SIGKILL);
  Counter::kill_all_threads();
  _exit(EX_UNAVAILABLE);
}

}  // namespace

long resume(int request, pid_t tid, u64 signal) {
  Regs regs;
  if (!tracee::get_regs(tid, regs)) return -1;
  if (regs.cs == kCompatibilityMode) refuse_32_bit_program(tid);

  Counter* counter = Counter::of(tid);
  bool counting = counter && counter->enabled && !signal;
  bool untraced = counting && enters_untraced_call(tid, request, regs);
  if (untraced || (counting && !inside_syscall(tid, request, regs))) {
    counter->run = std::make_unique<Run>(*counter, request, regs);
    if (untraced ? counter->run->finish_untraced_call() : counter->run->start()) counter->run.reset();
    errno = 0;
    return 0;
  }
  if (!signal && changes_memory(regs.orig_rax)) {
    bool made_by_rr = regs.rax == regs.orig_rax;
    note_syscall(tid, regs.orig_rax, regs, made_by_rr || at_syscall_entry(tid));
  }
  errno = 0;
  return tracee::request(request, tid, 0, signal);
}

bool report_to_rr(siginfo_t& status) {
  bool gone = status.si_code != CLD_TRAPPED && status.si_code != CLD_STOPPED;
  tracee::note_status(status.si_pid, gone);
  if (!gone && status.si_status >> 8 == PTRACE_EVENT_EXEC) note_exec();
  Counter* counter = Counter::of(status.si_pid);
  if (!counter || !counter->run) return true;
  if (!gone && !counter->run->on_stop(status)) return false;
  if (!gone) counter->run->stop_clock(status);
  counter->run.reset();
  return true;
}

Run::Run(Counter& counter, int request, const Regs& regs)
    : counter_(counter),
      tid_(counter.tid),
      request_(request),
      regs_(regs),
      limit_(counter.period + (request == PTRACE_SYSEMU ? kReplaySkid : 0)),
      was_displaced_(counter.true_pc) {
  if (!was_displaced_) return;
  regs_.rip = std::exchange(counter.true_pc, 0);
  tracee::set_regs(tid_, regs_);
}

bool Run::start() {
  if (!counter_.process) counter_.process = Process::of(tid_);
  if (!counter_.process->prepare(tid_)) return true;
  cache_ = counter_.process->cache;
  if (!cache_) return release();
  hardware_breakpoints_ = tracee::hardware_breakpoints(tid_);
  if (has_timeline && !rest_) start_clock();
  cache_->choose(under_orders_);
  if (!tracee::may_restart_syscall(regs_) && ring_if_due(true)) return false;
  if (tracee::is_single_step(request_)) return start_single_step();

  // The kernel resets the handler of a signal that it forces while blocked.
  // In replay no handler is real.
  if (!tracee::replaying() && !has_temporary_sigmask(regs_)) sigmask_ = tracee::get_sigmask(tid_);
  if (sigmask_ & kOwnSignals) tracee::set_sigmask(tid_, sigmask_ & ~kOwnSignals);
  cache_->code().sync(tid_, counter_.process->maps, hardware_breakpoints_);
  return tracee::may_restart_syscall(regs_) ? step_in_place() : advance();
}

// In a virtual machine, running up to an int3 takes half the time of a hardware step.
bool Run::start_single_step() {
  if (step_only || !tracee::replaying() || at_hardware_breakpoint() || tracee::may_restart_syscall(regs_)) {
    return step_in_place();
  }
  const Maps& maps = counter_.process->maps;
  stepped_ = Instruction::fetch(tid_, regs_.rip);
  const Instruction& in = stepped_;
  if (!in.translatable || in.steps_specially || !maps.text_at(in.address) || !maps.text_at(in.next() - 1)) {
    return step_in_place();
  }
  return run_cached(cache_->host_address_for_step(in), 1, Mode::CachedStep);
}

bool Run::advance(bool indirect_target) {
  if (ring_if_due(false)) return false;
  u64 until_aim = follow_aim();
  u64 slack = has_timeline && request_ == PTRACE_SYSEMU ? kCloseEnough : 0;
  if (counter_.count + slack >= limit_ && !overflowed_ && !end_slice()) return step_in_place();
  u64 host = step_only || at_hardware_breakpoint() ? 0 : cache_->code().host_address(regs_.rip, indirect_target);
  if (!host) return step_in_place();
  u64 budget = std::min({overflowed_ ? kWindow : limit_ - counter_.count, branches_allowed(), until_aim});
  return budget ? run_cached(host, budget, Mode::Cached) : approach();
}

// Runs one whole instruction, when the instant to stop at is near.
bool Run::approach() {
  Instruction in = Instruction::fetch(tid_, regs_.rip);
  return in.translatable ? run_cached(cache_->host_address_for_step(in), 1, Mode::Cached) : step_in_place();
}

bool Run::run_cached(u64 host, u64 budget, Mode mode) {
  mode_ = mode;
  Regs regs = regs_;
  cache_->enter(regs, host, budget, clock_);
  tracee::set_regs(tid_, regs);
  tracee::request(cached_request(), tid_);
  return false;
}

int Run::cached_request() const {
  if (!tracee::is_single_step(request_)) return request_;
  return tracee::is_emulating(request_) ? PTRACE_SYSEMU : PTRACE_CONT;
}

Cache::Departure Run::leave() {
  Cache::Departure departure = cache_->leave(tid_, regs_);
  counter_.count += departure.ticks;
  clock_ += departure.branches;
  return departure;
}

bool Run::step_in_place() {
  stepped_ = Instruction::fetch(tid_, regs_.rip);
  bool is_breakpoint = stepped_.kind == Instruction::Interrupt && stepped_.length == 1;
  std::optional<Instruction> probed = is_breakpoint ? syscall_under_breakpoint() : stepped_;
  if (!under_orders_ || !probed || tracee::may_restart_syscall(regs_)) return step_without_probes();
  the_log().settle(now(), regs_);
  u64 host = cache_->host_address_for_probes(*probed);
  return host ? run_cached(host, 0, Mode::Probing) : step_without_probes();
}

bool Run::step_without_probes() {
  mode_ = Mode::InPlace;
  bool is_syscall = stepped_.kind == Instruction::Syscall;
  // Under PTRACE_CONT, the untraced calls on rr's page do not stop the thread.
  bool untraced = is_syscall && request_ == PTRACE_CONT && page_of(regs_.rip) == kRRPage;
  if (is_syscall && changes_memory(regs_.rax)) note_syscall(tid_, regs_.rax, regs_, false);
  if (stepped_.kind == Instruction::Interrupt || (is_syscall && !untraced)) return release();
  // A change of the signal mask must find the thread's true one, and may block a step's SIGTRAP.
  if (untraced && regs_.rax == SYS_rt_sigprocmask) return finish_untraced_call();
  tracee::set_regs(tid_, regs_);
  tracee::request(tracee::is_emulating(request_) ? PTRACE_SYSEMU_SINGLESTEP : PTRACE_SINGLESTEP, tid_);
  return false;
}

// Runs the thread to the end of a call that rr does not stop for, and from there in the cache.
bool Run::finish_untraced_call() {
  hand_over();
  mode_ = Mode::UntracedCall;
  tracee::request(PTRACE_SYSCALL, tid_);
  return false;
}

bool Run::after_untraced_call(const siginfo_t& status) {
  if (status.si_status != kSyscallStop) return true;
  if (!at_syscall_entry(tid_)) return start();
  tracee::request(PTRACE_SYSCALL, tid_);
  return false;
}

bool Run::on_stop(siginfo_t& status) {
  if (mode_ == Mode::Released) return true;
  if (!tracee::get_regs(tid_, regs_)) return false;  // killed just now, so another stop follows
  if (mode_ == Mode::UntracedCall) return after_untraced_call(status);
  Stop stop;
  if (status.si_status < 0x80) {
    stop.signal = status.si_status;
    stop.info = tracee::get_siginfo(tid_);
  }
  if (mode_ == Mode::InPlace) return after_step_in_place(stop);
  u64 exit = stop.is_fault() || stop.is_trap(SI_KERNEL) ? cache_->probe_exit(regs_.rip) : 0;
  return exit ? after_probe_stop(stop, exit) : after_cached(stop, status);
}

bool Run::after_step_in_place(const Stop& stop) {
  bool completed = stop.is_trap(TRAP_TRACE);
  if (completed && stepped_.is_tick()) counter_.count++;
  if (completed && stepped_.is_clocked()) clock_++;
  if (stepped_.random_bits && regs_.rip == stepped_.next()) repeat_random(tid_, stepped_, regs_);
  if (tracee::is_single_step(request_)) return true;
  if (!completed && !stop.is_trap(TRAP_BRKPT)) return hand_over();  // a stepped system call gives TRAP_BRKPT

  if (stepped_.pushes_flags) {
    u64 pushed = tracee::request(PTRACE_PEEKDATA, tid_, regs_.rsp);
    tracee::request(PTRACE_POKEDATA, tid_, regs_.rsp, pushed & ~kTrapFlag);
  }
  regs_.eflags &= ~kTrapFlag;
  u64 debug_status = tracee::get_debug_status(tid_);
  tracee::set_debug_status(tid_, debug_status & ~tracee::kStepped);
  if (debug_status & tracee::kWatchpointHit) {
    siginfo_t info = stop.info;
    info.si_code = TRAP_HWBKPT;
    tracee::set_siginfo(tid_, info);
    return hand_over();
  }
  if (stepped_.kind == Instruction::Syscall) {
    if (!counter_.process->prepare(tid_)) return true;
    cache_ = counter_.process->cache;
    cache_->choose(under_orders_);
    cache_->code().sync(tid_, counter_.process->maps, hardware_breakpoints_);
  }
  return advance();
}

bool Run::after_cached(const Stop& stop, siginfo_t& status) {
  if (!cache_->runs(regs_)) return hand_over();  // it was killed before it got in
  bool trapped = stop.is_trap(SI_KERNEL);
  bool watchpoint_hit = stop.is_trap(TRAP_HWBKPT);
  if (trapped) regs_.rip--;
  Cache::Departure departure = leave();
  if (mode_ == Mode::Ringing) return trapped ? finish_ring(status) : hand_over();
  if (mode_ == Mode::Probing) return trapped ? step_without_probes() : hand_over();

  if (stop.is_fault()) {
    regs_.eflags &= ~kResumeFlag;
    bool budget_spent = stop.signal == SIGBUS && (departure.flags & Point::kCounting);
    return budget_spent ? advance() : step_in_place();  // it faults again, in place
  }
  bool half_done = departure.undone || (departure.flags & Point::kHalfDone);
  if ((watchpoint_hit && half_done) || (trapped && departure.undone)) {
    tracee::set_debug_status(tid_, 0);
    return step_in_place();
  }
  if (mode_ == Mode::CachedStep) {
    if (!stop.signal) return hand_over();
    if (trapped || watchpoint_hit) return finish_cached_step(watchpoint_hit, status);
    // Replay ignores stray signals, but it must learn of a step that was made.
    bool moved = regs_.rip != stepped_.address || departure.branches;
    return moved ? finish_cached_step(false, status) : hand_over();
  }
  if (!trapped) return hand_over();
  if (departure.flags & Point::kInPlace) return step_in_place();

  // Our trap can stand in for the program's own or the debugger's.
  if (!cache_->code().has_int3_at(regs_.rip)) return advance(departure.flags & Point::kTargetInRdx);
  if (ring_if_due(false)) return false;
  if (syscall_under_breakpoint()) return step_in_place();
  if ((sigmask_ & tracee::signal_bit(SIGTRAP)) || at_hardware_breakpoint()) return release();
  regs_.rip++;
  return hand_over();
}

// Makes the stop look like the end of a hardware step.
bool Run::finish_cached_step(bool watchpoint_hit, siginfo_t& status) {
  report_trap(status, TRAP_TRACE, tracee::kStepped | (watchpoint_hit ? tracee::get_debug_status(tid_) : 0));
  return hand_over();
}

void Run::report_trap(siginfo_t& status, int code, u64 debug_status) {
  siginfo_t info{};
  info.si_signo = status.si_status = SIGTRAP;
  info.si_code = code;
  info.si_addr = reinterpret_cast<void*>(regs_.rip);
  tracee::set_siginfo(tid_, info);
  tracee::set_debug_status(tid_, debug_status);
  regs_.eflags &= ~kResumeFlag;
}

bool Run::hand_over() {
  tracee::set_regs(tid_, regs_);
  if (sigmask_ & kOwnSignals) tracee::set_sigmask(tid_, sigmask_);
  return true;
}

// Lets the thread run in place, when its next instruction is sure to stop it.
bool Run::release() {
  hand_over();
  tracee::request(request_, tid_);
  mode_ = Mode::Released;
  return false;
}

bool Run::at_hardware_breakpoint() const { return std::ranges::count(hardware_breakpoints_, regs_.rip); }

}  // namespace softticks
