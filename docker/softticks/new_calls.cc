#include "new_calls.h"

#include <linux/audit.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <optional>
#include <string>
#include <unordered_map>

#include "tracee.h"

namespace softticks::new_calls {
namespace {

constexpr u32 kGuardInstall = 102;  // madvise's MADV_GUARD_INSTALL
constexpr u32 kGuardRemove = 103;

using Termios2 = u8[44];  // the kernel's header conflicts with libc's
constexpr u32 kGetTerminal = _IOR('T', 0x2a, Termios2);       // TCGETS2
constexpr u32 kSetTerminal = _IOW('T', 0x2b, Termios2);       // TCSETS2
constexpr u32 kDrainSetTerminal = _IOW('T', 0x2c, Termios2);  // TCSETSW2
constexpr u32 kFlushSetTerminal = _IOW('T', 0x2d, Termios2);  // TCSETSF2

// rr takes this for TIOCGPTN, and records as many bytes as its size field says.
constexpr u32 kGetTerminalInDisguise = _IOR('T', 0x30, Termios2);

// rr gives this number to a call that a seccomp filter vetoed. It then accepts any
// result, and a replay takes all the registers from the trace.
constexpr u64 kVetoed = -2;

constexpr u64 kNoSuchCall = 999;

// Programs do without these on older kernels. So they do without all from kFirstUnnamed on.
const auto& unsupported = *new std::unordered_map<u64, const char*>{
    {SYS_mlock2, "mlock2"},
    {SYS_preadv2, "preadv2"},
    {SYS_pwritev2, "pwritev2"},
    {SYS_memfd_secret, "memfd_secret"},
    {SYS_futex_waitv, "futex_waitv"},
    {SYS_cachestat, "cachestat"},
    {SYS_mseal, "mseal"},
};
constexpr u64 kFirstUnnamed = SYS_fchmodat2 + 1;

bool is_replay = false;
auto& changed = immortal<std::unordered_map<pid_t, Regs>>();  // as rr left them

// rr only records here, so the shadow that tracee.h keeps is not in use.
bool access_regs(__ptrace_request what, pid_t tid, Regs& regs) { return REAL(ptrace)(what, tid, 0, &regs) == 0; }

__ptrace_syscall_info stop_of(pid_t tid) {
  __ptrace_syscall_info info{};
  REAL(ptrace)(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info);
  return info;
}

bool is_unsupported(u64 number) { return unsupported.contains(number) || (number >= kFirstUnnamed && number < kNoSuchCall); }

bool may_change(const __ptrace_syscall_info& stop) {
  bool entering = stop.op == PTRACE_SYSCALL_INFO_ENTRY || stop.op == PTRACE_SYSCALL_INFO_SECCOMP;
  u64 number = stop.entry.nr;
  return entering && stop.arch == AUDIT_ARCH_X86_64 && (number == SYS_madvise || number == SYS_ioctl || is_unsupported(number));
}

void warn_of_refusal(u64 number) {
  auto known = unsupported.find(number);
  std::string name = known != unsupported.end() ? known->second : std::to_string(number);
  warn_once("rr cannot record system call " + name + ", so it failed with ENOSYS, as on an older kernel.");
}

// Returns the registers that the kernel gets, if the call needs attention.
std::optional<Regs> for_kernel(Regs regs) {
  u32 advice = regs.rdx, request = regs.rsi;
  if (is_unsupported(regs.orig_rax)) {
    warn_of_refusal(regs.orig_rax);
    regs.orig_rax = kNoSuchCall;
  } else if (regs.orig_rax == SYS_madvise) {
    if (advice != kGuardInstall && advice != kGuardRemove) return {};
    regs.rdx = -1;  // EINVAL, after which glibc guards its stacks with mprotect
  } else if (request == kGetTerminal) {
    regs.rdx = 0;  // rr would not record what the kernel wrote, so this only asks whether it is a terminal
  } else if (request == kGetTerminalInDisguise) {
    regs.rsi = kGetTerminal;
  } else if (request != kSetTerminal && request != kDrainSetTerminal && request != kFlushSetTerminal) {
    return {};
  }
  return regs;
}

void finish_ioctl(Regs& regs) {
  long result = regs.rax;
  u32 request = regs.rsi;
  if (tracee::may_restart_syscall(regs) || (result == -ENOTTY && request != kGetTerminalInDisguise)) return;
  regs.orig_rax = kVetoed;
  if (request == kGetTerminalInDisguise) {
    regs.rsi = kGetTerminal;
  } else if (request == kGetTerminal && result == -EFAULT) {  // a terminal, so the program asks again
    regs.rip -= kSyscallLength;
    regs.rax = SYS_ioctl;
    regs.rsi = kGetTerminalInDisguise;
  }
}

}  // namespace

void before_request(int what, pid_t tid) {
  is_replay |= tracee::is_emulating(what);
  Regs regs;
  if (is_replay || what != PTRACE_SYSCALL || !may_change(stop_of(tid)) || !access_regs(PTRACE_GETREGS, tid, regs)) return;
  if (auto given = for_kernel(regs); given && access_regs(PTRACE_SETREGS, tid, *given)) changed[tid] = regs;
}

// The next stop need not be the call's exit. After a seccomp stop the change is made again.
void after_status(const siginfo_t& status) {
  auto entry = changed.extract(status.si_pid);
  Regs regs;
  if (!entry || !access_regs(PTRACE_GETREGS, status.si_pid, regs)) return;
  regs.orig_rax = entry.mapped().orig_rax;
  regs.rsi = entry.mapped().rsi;
  regs.rdx = entry.mapped().rdx;
  if (regs.orig_rax == SYS_ioctl && stop_of(status.si_pid).op == PTRACE_SYSCALL_INFO_EXIT) finish_ioctl(regs);
  access_regs(PTRACE_SETREGS, status.si_pid, regs);
}

}  // namespace softticks::new_calls
