// The clock of an address space.
#pragma once

#include <sys/types.h>

#include "orders.h"

namespace softticks {

// Rest is where the last thread to run came to a stop. It lives in the program, in
// spare words of rr's private page, so that checkpoints keep it and the service can read it.
struct Rest {
  Instant at;
  u64 sp = 0;

  static constexpr u64 kAddress = kRRPage + 0xf08;

  static Rest read(pid_t tid);
  void write(pid_t tid, const Rest& before) const;

  // A thread that goes on from anywhere else has jumped: it is another thread, a signal
  // handler, or back from a system call. A debugger's stops leave no mark, although rr hurries
  // through part of a repeated instruction by running to its end and moving the pc back.
  static constexpr u64 kLongestRepeat = 4;
  u64 clock_for(const Regs& regs) const { return at.clock + (at.pc - regs.rip > kLongestRepeat || regs.rsp != sp); }

  bool operator==(const Rest&) const = default;
};

}  // namespace softticks
