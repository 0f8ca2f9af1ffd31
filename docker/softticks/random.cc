#include "random.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "tracee.h"

namespace softticks {
namespace {

// The generator's state must be copied by fork, as rr's checkpoints are, so it lives in
// the program: in a spare word of rr's private page. A change here breaks stored traces.
constexpr u64 kState = kRRPage + 0xf00;

// Holds the stack canary and the thread's id, so that runs and forked children differ.
constexpr size_t kThreadBlockWords = 96;

// A trace with this file was recorded with our values, and any other with the CPU's.
constexpr char kMarker[] = "softticks_random";

constexpr u64 kCarryFlag = 1;

constexpr unsigned long long Regs::* kRegisters[] = {
    &Regs::rax, &Regs::rcx, &Regs::rdx, &Regs::rbx, &Regs::rsp, &Regs::rbp, &Regs::rsi, &Regs::rdi,
    &Regs::r8,  &Regs::r9,  &Regs::r10, &Regs::r11, &Regs::r12, &Regs::r13, &Regs::r14, &Regs::r15,
};

// rr keeps the trace's streams open.
std::filesystem::path trace_folder() {
  std::error_code ignored;
  for (const auto& fd : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    if (auto file = read_symlink(fd.path(), ignored); file.filename() == "mmaps") return file.parent_path();
  }
  die("cannot find the trace");
}

bool trace_has_our_values() {
  std::filesystem::path marker = trace_folder() / kMarker;
  if (tracee::replaying()) {
    if (access(marker.c_str(), F_OK) == 0) return true;
    warn_once("The program ran RDRAND or RDSEED, whose values this trace lacks.");
    return false;
  }
  int fd = open(marker.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  if (fd < 0) die("cannot write to the trace");
  REAL(close)(fd);
  warn_once("The program ran RDRAND or RDSEED, which rr cannot record, so it was given pseudo-random values that replays repeat.");
  return true;
}

u64 scramble(u64 x) {  // SplitMix64's finaliser
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

u64 next_value(pid_t tid, u64 thread_block) {
  u64 count = tracee::request(PTRACE_PEEKDATA, tid, kState) + 1;
  tracee::request(PTRACE_POKEDATA, tid, kState, count);
  u64 words[kThreadBlockWords] = {};
  tracee::peek(tid, thread_block, words, sizeof words);
  u64 value = scramble(count);
  for (u64 word : words) value = scramble(value ^ word);
  return value;
}

}  // namespace

void repeat_random(pid_t tid, const Instruction& in, Regs& regs) {
  static const bool ours = trace_has_our_values();
  if (!ours) return;
  auto& target = regs.*kRegisters[(in.bytes[in.modrm_at] & 7) | (in.rex & 1) << 3];
  u64 mask = ~0ULL >> (64 - in.random_bits);
  target = (target & ~mask) | (next_value(tid, regs.fs_base) & mask);
  regs.eflags |= kCarryFlag;  // success; the CPU has cleared the other flags
  tracee::set_regs(tid, regs);
}

}  // namespace softticks
