#include "counter.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include <unordered_map>
#include <utility>

#include "process.h"
#include "run.h"

namespace softticks {
namespace {

constexpr u64 kInTransaction = 1ULL << 33;  // Intel's IN_TXCP
constexpr u64 kSelfCheckBranches = 500;

auto& counter_by_fd = immortal<std::unordered_map<int, Counter>>();
auto& counter_by_tid = immortal<std::unordered_map<pid_t, Counter*>>();

// Every stop of a tracee wakes a thread of rr's, which doubles the cost of a
// trap. That thread only tells the scheduler which tracees to poll first, and
// that matters only among many.
void silence_stops_of_few_threads() {
  constexpr size_t few = 16;
  struct sigaction action;
  sigaction(SIGCHLD, nullptr, &action);
  action.sa_flags = (action.sa_flags & ~SA_NOCLDSTOP) | (counter_by_tid.size() <= few ? SA_NOCLDSTOP : 0);
  sigaction(SIGCHLD, &action, nullptr);
}

}  // namespace

long Counter::open(const perf_event_attr& attr, pid_t tid) {
  bool self_check = tid == 0;
  int ends[2];
  if (pipe2(ends, O_CLOEXEC)) return -1;
  Counter& counter = counter_by_fd[ends[0]];
  counter.tid = tid;
  counter.fd = ends[0];
  counter.alarm_fd = ends[1];
  counter.period = attr.sample_period;
  if (self_check) {  // rr expects its branches counted and a readable descriptor
    // rr does without a transaction counter that reads zero. A refusal makes it warn on a CPU with HLE.
    counter.count = attr.config & kInTransaction ? 0 : kSelfCheckBranches;
    if (attr.sample_period == kSelfCheckBranches - 1) counter.raw_ioctls.emplace();
    if (write(counter.alarm_fd, "", 1) != 1) die("cannot answer rr's self-check");
  } else if (attr.sample_period) {
    counter_by_tid[tid] = &counter;
    silence_stops_of_few_threads();
  }
  return counter.fd;
}

Counter* Counter::at(int fd) {
  auto it = counter_by_fd.find(fd);
  return it == counter_by_fd.end() ? nullptr : &it->second;
}

Counter* Counter::of(pid_t tid) {
  auto it = counter_by_tid.find(tid);
  return it == counter_by_tid.end() ? nullptr : it->second;
}

void Counter::kill_all_threads() {
  for (auto [tid, counter] : counter_by_tid) kill(tid, SIGKILL);
}

void Counter::control(unsigned long request, const void* argument) {
  if (request == PERF_EVENT_IOC_RESET) earlier += std::exchange(count, 0);
  if (request == PERF_EVENT_IOC_PERIOD) period = *static_cast<const u64*>(argument);
  if (request == PERF_EVENT_IOC_ENABLE) enabled = true;
  if (request == PERF_EVENT_IOC_DISABLE) enabled = false;
}

void Counter::raise_overflow() const {
  char byte = 0;
  if (write(alarm_fd, &byte, 1) != 1 || REAL(read)(fd, &byte, 1) != 1) die("cannot raise the tick interrupt");
}

void Counter::close() {
  if (of(tid) == this) counter_by_tid.erase(tid);
  // Closing the write end first would signal the thread.
  REAL(close)(fd);
  REAL(close)(alarm_fd);
  counter_by_fd.erase(int{fd});
}

}  // namespace softticks
