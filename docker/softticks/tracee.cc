#include "tracee.h"

#include <elf.h>
#include <sys/uio.h>

#include <algorithm>
#include <optional>
#include <unordered_set>

#include "doorbell.h"

namespace softticks::tracee {
namespace {

constexpr u64 debug_register(int n) { return offsetof(user, u_debugreg) + 8 * n; }

long kernel(int what, pid_t tid, u64 address, u64 data) {
  return REAL(ptrace)(static_cast<__ptrace_request>(what), tid, address, data);
}

// Shadow holds what is known of the thread that was last asked about.
struct Shadow {
  pid_t tid = 0;
  std::optional<Regs> regs;
  bool regs_dirty = false;
  std::optional<siginfo_t> info;
  bool info_dirty = false;
  std::optional<u64> status;
  std::optional<u64> kernel_status;
  std::optional<u64> status_at_resume;

  void write_back() {
    if (regs_dirty) kernel(PTRACE_SETREGS, tid, 0, reinterpret_cast<u64>(&*regs));
    if (info_dirty) kernel(PTRACE_SETSIGINFO, tid, 0, reinterpret_cast<u64>(&*info));
    if (status != kernel_status) kernel(PTRACE_POKEUSER, tid, debug_register(6), *status);
    regs_dirty = info_dirty = false;
    kernel_status = status;
  }

  void forget() {
    write_back();
    regs.reset();
    info.reset();
    status.reset();
    kernel_status.reset();
  }

  long read_regs(Regs* into) {
    if (!regs) {
      if (kernel(PTRACE_GETREGS, tid, 0, reinterpret_cast<u64>(into))) return -1;
      regs = *into;
    }
    *into = *regs;
    return 0;
  }

  long read_info(siginfo_t* into) {
    if (!info) {
      if (kernel(PTRACE_GETSIGINFO, tid, 0, reinterpret_cast<u64>(into))) return -1;
      info = *into;
      bool int3 = into->si_signo == SIGTRAP && into->si_code == SI_KERNEL;
      if (int3 && !status) status = kernel_status = status_at_resume;
    }
    *into = *info;
    return 0;
  }

  long read_status() {
    if (!status) {
      long value = kernel(PTRACE_PEEKUSER, tid, debug_register(6), 0);
      if (value == -1) return -1;
      status = kernel_status = value;
    }
    return *status;
  }

  long resume(int what, u64 signal) {
    if (!signal) info_dirty = false;
    status_at_resume = status;
    forget();
    return kernel(what, tid, 0, signal);
  }
};

Shadow shadow;
bool seen_emulation = false;
bool seen_hardware_breakpoint = false;
auto& emulated = immortal<std::unordered_set<pid_t>>();

bool breaks_on_execution(u64 control, int slot) {
  bool enabled = control >> (2 * slot) & 3;
  bool on_data = control >> (16 + 4 * slot) & 3;
  return enabled && !on_data;
}

bool leaves_shadow_alone(int what, u64 address) {
  switch (what) {
    case PTRACE_GETREGSET:
    case PTRACE_SETREGSET:
      return address == NT_X86_XSTATE;
    case PTRACE_PEEKUSER:
    case PTRACE_POKEUSER:
      return address >= debug_register(0);
    default:
      return what == PTRACE_GETSIGMASK || what == PTRACE_POKEDATA || what == PTRACE_GET_SYSCALL_INFO;
  }
}

long shadowed_request(int what, pid_t tid, u64 address, u64 data) {
  if (tid != shadow.tid) {
    shadow.write_back();
    shadow = {};
    shadow.tid = tid;
  }
  errno = 0;
  // rr writes the registers twice, in both ways that the kernel offers.
  auto* set = reinterpret_cast<iovec*>(data);
  if (what == PTRACE_SETREGSET && address == NT_PRSTATUS && set->iov_len == sizeof(Regs)) {
    return shadowed_request(PTRACE_SETREGS, tid, 0, reinterpret_cast<u64>(set->iov_base));
  }
  if (is_resume(what)) return shadow.resume(what, data);
  if (what == PTRACE_GETREGS) return shadow.read_regs(reinterpret_cast<Regs*>(data));
  if (what == PTRACE_GETSIGINFO) return shadow.read_info(reinterpret_cast<siginfo_t*>(data));
  if (what == PTRACE_PEEKUSER && address == debug_register(6)) return shadow.read_status();
  if (what == PTRACE_POKEUSER && address == debug_register(6)) {
    shadow.status = data;
  } else if (what == PTRACE_SETREGS) {
    shadow.regs = *reinterpret_cast<Regs*>(data);
    shadow.regs_dirty = true;
  } else if (what == PTRACE_SETSIGINFO) {
    shadow.info = *reinterpret_cast<siginfo_t*>(data);
    shadow.info_dirty = true;
  } else {
    if (!leaves_shadow_alone(what, address)) shadow.forget();
    return kernel(what, tid, address, data);
  }
  return 0;
}

}  // namespace

long request(int what, pid_t tid, u64 address, u64 data) {
  if (what == PTRACE_POKEUSER && address >= debug_register(0) && address != debug_register(6)) {
    data = doorbell::filter(tid, (address - debug_register(0)) / 8, data);
  }
  if (is_emulating(what)) {
    seen_emulation = true;
    emulated.insert(tid);
  } else if (is_resume(what)) {
    emulated.erase(tid);
  } else if (what == PTRACE_POKEUSER && address == debug_register(7)) {
    for (int slot = 0; slot < 4; slot++) seen_hardware_breakpoint |= breaks_on_execution(data, slot);
  }
  return replaying() ? shadowed_request(what, tid, address, data) : kernel(what, tid, address, data);
}

void note_status(pid_t tid, bool gone) {
  if (gone) emulated.erase(tid);
  if (gone) doorbell::forget(tid);
  if (tid != shadow.tid) return;
  if (gone) shadow = {};
  shadow.forget();
}

bool is_emulating(int what) { return what == PTRACE_SYSEMU || what == PTRACE_SYSEMU_SINGLESTEP; }
bool is_single_step(int what) { return what == PTRACE_SINGLESTEP || what == PTRACE_SYSEMU_SINGLESTEP; }
bool is_resume(int what) {
  return what == PTRACE_CONT || what == PTRACE_SYSCALL || is_emulating(what) || is_single_step(what);
}

bool may_restart_syscall(const Regs& regs) {
  long result = regs.rax;
  return static_cast<long>(regs.orig_rax) >= 0 && result <= -512 && result >= -516;  // ERESTART*
}

bool replaying() { return seen_emulation; }

bool get_regs(pid_t tid, Regs& regs) { return request(PTRACE_GETREGS, tid, 0, reinterpret_cast<u64>(&regs)) == 0; }
void set_regs(pid_t tid, const Regs& regs) { request(PTRACE_SETREGS, tid, 0, reinterpret_cast<u64>(&regs)); }

siginfo_t get_siginfo(pid_t tid) {
  siginfo_t info{};
  request(PTRACE_GETSIGINFO, tid, 0, reinterpret_cast<u64>(&info));
  return info;
}
void set_siginfo(pid_t tid, const siginfo_t& info) { request(PTRACE_SETSIGINFO, tid, 0, reinterpret_cast<u64>(&info)); }

u64 get_debug_status(pid_t tid) { return request(PTRACE_PEEKUSER, tid, debug_register(6)); }
void set_debug_status(pid_t tid, u64 status) { request(PTRACE_POKEUSER, tid, debug_register(6), status); }

u64 get_sigmask(pid_t tid) {
  u64 mask = 0;
  request(PTRACE_GETSIGMASK, tid, sizeof mask, reinterpret_cast<u64>(&mask));
  return mask;
}
void set_sigmask(pid_t tid, u64 mask) { request(PTRACE_SETSIGMASK, tid, sizeof mask, reinterpret_cast<u64>(&mask)); }

std::vector<u64> hardware_breakpoints(pid_t tid) {
  std::vector<u64> addresses;
  if (!seen_hardware_breakpoint) return addresses;
  u64 control = request(PTRACE_PEEKUSER, tid, debug_register(7));
  for (int slot = 0; slot < 4; slot++) {
    if (breaks_on_execution(control, slot)) addresses.push_back(request(PTRACE_PEEKUSER, tid, debug_register(slot)));
  }
  return addresses;
}

int syscall_stop(pid_t tid) {
  u8 kind = PTRACE_SYSCALL_INFO_NONE;
  if (!emulated.contains(tid)) request(PTRACE_GET_SYSCALL_INFO, tid, sizeof kind, reinterpret_cast<u64>(&kind));
  return kind;
}

size_t peek(pid_t tid, u64 address, void* into, size_t size) {
  iovec local{into, size};
  iovec remote{reinterpret_cast<void*>(address), size};
  return std::max<ssize_t>(0, process_vm_readv(tid, &local, 1, &remote, 1, 0));
}

}  // namespace softticks::tracee
