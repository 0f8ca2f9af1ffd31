#include "remote.h"

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tracee.h"

namespace softticks {
namespace {

bool is_entry(int kind) { return kind == PTRACE_SYSCALL_INFO_ENTRY || kind == PTRACE_SYSCALL_INFO_SECCOMP; }

}  // namespace

Remote::Remote(pid_t tid)
    : tid_(tid),
      sigmask_(tracee::get_sigmask(tid)),
      debug_status_(tracee::get_debug_status(tid)),
      stop_kind_(tracee::syscall_stop(tid)),
      at_entry_(is_entry(stop_kind_)) {
  killed_ = !tracee::get_regs(tid, saved_);
  tracee::set_sigmask(tid, ~tracee::signal_bit(SIGTRAP));
}

Remote::~Remote() {
  if (!killed_ && is_entry(stop_kind_) && !at_entry_) {
    // Our first call took the place of the thread's own, so enter that again.
    Regs regs = saved_;
    regs.rip -= kSyscallLength;
    regs.rax = regs.orig_rax;
    tracee::set_regs(tid_, regs);
    run_to_syscall_stop(stop_kind_);
  }
  tracee::set_regs(tid_, saved_);
  tracee::set_sigmask(tid_, sigmask_);
  tracee::set_debug_status(tid_, debug_status_);
  if (swallowed_sigstop_) REAL(syscall)(SYS_tkill, tid_, SIGSTOP);
}

long Remote::call(long number, std::array<u64, 6> args) {
  if (killed_) return -ESRCH;
  Regs regs = saved_;
  regs.rdi = args[0];
  regs.rsi = args[1];
  regs.rdx = args[2];
  regs.r10 = args[3];
  regs.r8 = args[4];
  regs.r9 = args[5];
  if (at_entry_) {
    at_entry_ = false;
    regs.orig_rax = number;
    tracee::set_regs(tid_, regs);
    return run_to_syscall_stop(PTRACE_SYSCALL_INFO_EXIT) && tracee::get_regs(tid_, regs) ? regs.rax : -ESRCH;
  }
  regs.rip = kRRPage;
  regs.rax = number;
  regs.orig_rax = -1;
  tracee::set_regs(tid_, regs);
  do {
    if (!resume_and_wait(PTRACE_SINGLESTEP) || !tracee::get_regs(tid_, regs)) return -ESRCH;
  } while (regs.rip == kRRPage || static_cast<long>(regs.rax) == -ENOSYS);
  return regs.rax;
}

bool Remote::run_to_syscall_stop(int kind) {
  while (resume_and_wait(PTRACE_SYSCALL)) {
    if (tracee::syscall_stop(tid_) == kind) return true;
  }
  return false;
}

bool Remote::resume_and_wait(int request) {
  tracee::request(request, tid_);
  siginfo_t status{};
  while (REAL(waitid)(P_PID, tid_, &status, WSTOPPED | WEXITED | WNOWAIT | __WALL) && errno == EINTR) {
  }
  killed_ = status.si_code != CLD_TRAPPED || status.si_status >> 8 == PTRACE_EVENT_EXIT;
  swallowed_sigstop_ |= status.si_status == SIGSTOP;
  return !killed_;
}

}  // namespace softticks
