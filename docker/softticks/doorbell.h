// Keeps the service's doorbell out of the processor's debug registers.
#pragma once

#include <sys/types.h>

#include "common.h"

namespace softticks::doorbell {

// Takes a write to one of a thread's debug registers, and returns the value that the kernel should get.
u64 filter(pid_t tid, int number, u64 value);

// Returns the debug status that tells rr of a ring, or 0 if the thread has no doorbell.
u64 status_of(pid_t tid);

// A ring tells the service which recorded thread a real one is.
void introduce(pid_t tid);
bool is_introduced(pid_t tid);

void forget(pid_t tid);

}  // namespace softticks::doorbell
