// One of rr's start-up checks makes its ioctls without libc, where no hook sees them.
#pragma once

#include <signal.h>

namespace softticks {

// While one exists, the calling thread's system calls outside libc do nothing and
// succeed. A real perf event would do instead, but many hosts forbid those, and
// opening the first one takes the kernel tens of milliseconds.
class RawSyscallsSucceed {
 public:
  RawSyscallsSucceed();
  ~RawSyscallsSucceed();
  RawSyscallsSucceed(const RawSyscallsSucceed&) = delete;

 private:
  struct sigaction old_action_;
  sigset_t old_mask_;
};

}  // namespace softticks
