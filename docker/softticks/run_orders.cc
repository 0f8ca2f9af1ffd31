// The part of a Run that keeps the clock and follows the service's orders.

#include <algorithm>

#include "doorbell.h"
#include "log.h"
#include "process.h"
#include "run.h"
#include "tracee.h"

namespace softticks {

void Run::start_clock() {
  rest_ = Rest::read(tid_);
  clock_ = rest_->clock_for(regs_);
  under_orders_ = doorbell::status_of(tid_);
  if (!under_orders_) return;
  Log& log = the_log();
  // rr resumes past a ring only in a process that is not the debugger's, but shares its memory.
  may_ring_ = log.rang == Ring::None || log.rang_at != now();
  log.rang = Ring::None;
  log.begin(tid_, regs_, *rest_);
}

// A thread at a breakpoint or in a system call rests at that instruction, however it got there.
void Run::stop_clock(const siginfo_t& status) {
  if (!rest_ || !tracee::get_regs(tid_, regs_)) return;
  if (counter_.true_pc) {
    regs_.rip = counter_.true_pc;
  } else if (status.si_status == kSyscallStop || status.si_status >> 8 == PTRACE_EVENT_SECCOMP) {
    regs_.rip -= kSyscallLength;
  } else if (status.si_status == SIGTRAP && tracee::get_siginfo(tid_).si_code == SI_KERNEL) {
    regs_.rip--;
  }
  if (under_orders_) the_log().settle(now(), regs_);
  Rest{now(), regs_.rsp}.write(tid_, *rest_);
}

bool Run::ring_if_due(bool resuming) {
  if (!under_orders_) return false;
  the_log().settle(now(), regs_);
  Ring why = may_ring_ ? the_log().due(now(), resuming) : Ring::None;
  if (why != Ring::None) ring(why);
  return why != Ring::None;
}

// A stop can only be reported if the kernel has one, so this runs a trap.
bool Run::ring(Ring why) {
  ringing_ = why;
  return run_cached(cache_->host_address_for_stop(regs_.rip), 0, Mode::Ringing);
}

// rr cannot hear a ring in a single step. It makes one when a thread resumes at the pc where it
// will soon be preempted. Shown another pc, it continues instead, and the ring is made again.
bool Run::finish_ring(siginfo_t& status) {
  if (tracee::is_single_step(request_) && !was_displaced_) {
    counter_.true_pc = regs_.rip--;
  } else {
    the_log().ring(ringing_, now());
  }
  report_trap(status, TRAP_HWBKPT, doorbell::status_of(tid_));
  return hand_over();
}

// Returns how many branches may run before the thread must go one instruction at a time.
u64 Run::branches_allowed() const {
  if (!may_ring_) return kWindow;
  u64 until = the_log().orders().until.clock;
  return until > clock_ ? until - clock_ - 1 : 0;
}

// rr replays a system call by a breakpoint on its instruction, which then never runs. Its probes must.
std::optional<Instruction> Run::syscall_under_breakpoint() const {
  constexpr u8 covered[] = {kInt3, 0x05}, syscall[] = {0x0f, 0x05};
  u8 code[sizeof covered] = {};
  if (under_orders_) tracee::peek(tid_, regs_.rip, code, sizeof code);
  if (!std::ranges::equal(code, covered)) return {};
  return Instruction::decode(regs_.rip, syscall, sizeof syscall, false);
}

// The thread stays in the cache unless the probe has found what the service waits for.
bool Run::after_probe_stop(const Stop& stop, u64 exit) {
  if (stop.is_fault()) {
    regs_.rip = exit;
    tracee::set_regs(tid_, regs_);
  } else {
    cache_->drain_log();
    if (Ring why = may_ring_ ? the_log().wants_stop() : Ring::None; why != Ring::None) {
      leave();
      return ring(why);
    }
  }
  tracee::request(cached_request(), tid_);
  return false;
}

}  // namespace softticks
