// System calls that softticks makes inside a tracee, unseen by rr.
#pragma once

#include <sys/types.h>

#include <array>

#include "common.h"

namespace softticks {

// Remote borrows a stopped thread and gives it back as it was.
class Remote {
 public:
  explicit Remote(pid_t tid);
  ~Remote();
  Remote(const Remote&) = delete;

  // Returns the call's result or -errno.
  long call(long number, std::array<u64, 6> args);

  // Reports whether the thread was killed meanwhile. rr still gets that status.
  bool killed() const { return killed_; }

 private:
  bool resume_and_wait(int request);
  bool run_to_syscall_stop(int kind);

  pid_t tid_;
  Regs saved_{};
  u64 sigmask_;
  u64 debug_status_;
  int stop_kind_;
  bool at_entry_;
  bool killed_ = false;
  bool swallowed_sigstop_ = false;
};

}  // namespace softticks
