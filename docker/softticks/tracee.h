// Access to a stopped thread, for rr and for softticks alike.
//
// In replay, nothing changes a stopped thread but rr. Its registers, siginfo and
// debug status are then read at most once per stop and written at most once per
// resume, which removes about half the system calls of a debugger stop.
#pragma once

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/types.h>

#include <cstddef>
#include <vector>

#include "common.h"

namespace softticks::tracee {

constexpr u64 kWatchpointHit = 0xf;  // bits of the debug status, DR6
constexpr u64 kStepped = 1 << 14;

// Does what ptrace(2) does.
long request(int what, pid_t tid, u64 address = 0, u64 data = 0);

// Must be told of every status that the kernel reports for a thread.
void note_status(pid_t tid, bool gone);

bool is_resume(int what);
bool is_single_step(int what);
bool is_emulating(int what);

bool may_restart_syscall(const Regs& regs);

// Reports whether rr is replaying, which it shows by emulating system calls.
bool replaying();

bool get_regs(pid_t tid, Regs& regs);
void set_regs(pid_t tid, const Regs& regs);
siginfo_t get_siginfo(pid_t tid);
void set_siginfo(pid_t tid, const siginfo_t& info);
u64 get_debug_status(pid_t tid);
void set_debug_status(pid_t tid, u64 status);
u64 get_sigmask(pid_t tid);
void set_sigmask(pid_t tid, u64 mask);
constexpr u64 signal_bit(int signal) { return 1ULL << (signal - 1); }

// Returns the addresses of the thread's hardware execution breakpoints.
std::vector<u64> hardware_breakpoints(pid_t tid);

// Returns the PTRACE_SYSCALL_INFO_* kind of the current stop. The entry to an
// emulated call counts as NONE, because the kernel will not run that call.
int syscall_stop(pid_t tid);

// Reads memory up to the first unreadable page and returns the size read.
size_t peek(pid_t tid, u64 address, void* into, size_t size);

}  // namespace softticks::tracee
