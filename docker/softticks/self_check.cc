#include "self_check.h"

#include <sys/prctl.h>
#include <ucontext.h>

#include "common.h"

namespace softticks {

RawSyscallsSucceed::RawSyscallsSucceed() {
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t*, void* context) {
    static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RAX] = 0;
  };
  sigaction(SIGSYS, &action, &old_action_);
  sigset_t sigsys;
  sigemptyset(&sigsys);
  sigaddset(&sigsys, SIGSYS);
  pthread_sigmask(SIG_UNBLOCK, &sigsys, &old_mask_);

  dl_find_object libc;
  if (_dl_find_object(reinterpret_cast<void*>(REAL(prctl)), &libc)) die("cannot find libc");
  u64 begin = reinterpret_cast<u64>(libc.dlfo_map_start);
  u64 size = reinterpret_cast<u64>(libc.dlfo_map_end) - begin;
  if (prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, begin, size, 0L)) die("Linux 5.11 or later is needed");
}

RawSyscallsSucceed::~RawSyscallsSucceed() {
  prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0L, 0L, 0L);
  pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr);
  sigaction(SIGSYS, &old_action_, nullptr);
}

}  // namespace softticks
