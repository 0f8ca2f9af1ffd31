// System calls that are newer than rr 5.9, which aborts the recording when one succeeds.
//
// They are changed between rr's resume at their entry and the next stop, with either
// counter. What rr writes is an ordinary trace, whose replay needs none of this.
#pragma once

#include <signal.h>

namespace softticks::new_calls {

// Must be told of every ptrace request before the kernel is.
void before_request(int what, pid_t tid);

// Must be told of every status before rr is.
void after_status(const siginfo_t& status);

}  // namespace softticks::new_calls
