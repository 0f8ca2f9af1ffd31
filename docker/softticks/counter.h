// The descriptors that rr takes for perf events.
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <memory>
#include <optional>

#include "common.h"
#include "self_check.h"

namespace softticks {

class Process;
class Run;

// Counter is a pipe, so that rr's own O_ASYNC set-up delivers the overflow signal.
struct Counter {
  pid_t tid = 0;
  int fd = -1;
  int alarm_fd = -1;
  u64 period = 0;
  u64 count = 0;
  u64 earlier = 0;  // the ticks before rr last reset the count
  u64 true_pc = 0;  // while rr is told another: see Run::finish_ring
  bool enabled = true;
  std::shared_ptr<Process> process;
  std::unique_ptr<Run> run;  // set while the thread runs
  std::optional<RawSyscallsSucceed> raw_ioctls;

  // Does what perf_event_open(2) does.
  static long open(const perf_event_attr& attr, pid_t tid);
  static Counter* at(int fd);
  static Counter* of(pid_t tid);
  static void kill_all_threads();

  void control(unsigned long request, const void* argument);
  void raise_overflow() const;
  void close();
};

}  // namespace softticks
