// The libc calls through which rr reaches the kernel.

#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "channel.h"
#include "counter.h"
#include "log.h"
#include "new_calls.h"
#include "process.h"
#include "run.h"
#include "startup.h"
#include "tracee.h"

#define HOOK extern "C" __attribute__((visibility("default")))

using namespace softticks;

namespace {

// rr's helper threads and forked children must not touch the counters.
__attribute__((tls_model("initial-exec"))) thread_local bool is_tracer = false;

bool timer_armed = false;

Counter* counter_at(int fd) { return is_tracer ? Counter::at(fd) : nullptr; }

// rr limits a wait with an alarm, which may ring while a trap is being served.
bool missed_alarm() {
  itimerval left;
  return timer_armed && getitimer(ITIMER_REAL, &left) == 0 && !timerisset(&left.it_value);
}

__attribute__((constructor)) void initialize() {
  start_up();
  pthread_atfork(nullptr, nullptr, [] { is_tracer = false; });
}

}  // namespace

HOOK long ptrace(__ptrace_request request, ...) noexcept {
  va_list list;
  va_start(list, request);
  pid_t tid = va_arg(list, pid_t);
  u64 address = va_arg(list, u64);
  u64 data = va_arg(list, u64);
  va_end(list);
  new_calls::before_request(request, tid);
  if (!is_tracer) return REAL(ptrace)(request, tid, address, data);
  if (tracee::is_resume(request)) return resume(request, tid, data);
  if (request == PTRACE_POKETEXT || request == PTRACE_POKEDATA) note_memory_write({address, address + sizeof data});
  return tracee::request(request, tid, address, data);
}

HOOK int waitid(idtype_t type, id_t id, siginfo_t* status, int options) {
  for (;;) {
    int result = REAL(waitid)(type, id, status, options);
    if (result || !status->si_pid) return result;
    new_calls::after_status(*status);
    if (!is_tracer || report_to_rr(*status)) return 0;
    if (missed_alarm()) {
      errno = EINTR;
      return -1;
    }
  }
}

HOOK int setitimer(__itimer_which_t which, const itimerval* value, itimerval* old) noexcept {
  if (which == ITIMER_REAL) timer_armed = timerisset(&value->it_value);
  return REAL(setitimer)(which, value, old);
}

HOOK long syscall(long number, ...) noexcept {
  va_list list;
  va_start(list, number);
  long args[6];
  for (long& arg : args) arg = va_arg(list, long);
  va_end(list);
  if (number == SYS_perf_event_open && !hardware_counter) {
    const auto& attr = *reinterpret_cast<perf_event_attr*>(args[0]);
    if (attr.type == PERF_TYPE_RAW || attr.type == PERF_TYPE_HARDWARE) {
      is_tracer = true;
      return Counter::open(attr, args[1]);
    }
  }
  return REAL(syscall)(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

HOOK int ioctl(int fd, unsigned long request, ...) noexcept {
  va_list list;
  va_start(list, request);
  void* argument = va_arg(list, void*);
  va_end(list);
  Counter* counter = counter_at(fd);
  if (!counter) return REAL(ioctl)(fd, request, argument);
  counter->control(request, argument);
  return 0;
}

HOOK ssize_t read(int fd, void* into, size_t size) {
  Counter* counter = counter_at(fd);
  if (!counter) return REAL(read)(fd, into, size);
  memcpy(into, &counter->count, sizeof counter->count);
  return sizeof counter->count;
}

HOOK int close(int fd) {
  Counter* counter = counter_at(fd);
  if (!counter) return REAL(close)(fd);
  counter->close();
  return 0;
}

// rr writes to a tracee through /proc/PID/mem.
HOOK ssize_t pwrite64(int fd, const void* from, size_t size, off64_t offset) {
  Range range{static_cast<u64>(offset), offset + size};
  if (is_tracer) note_memory_write(range);
  bool is_breakpoint = is_tracer && size == 1 && holds_code(range);
  if (is_tracer && has_timeline && !is_breakpoint) the_log().note_kernel_write(fd, range);
  return REAL(pwrite64)(fd, from, size, offset);
}

// The service's socket takes the place of a connection from gdb.
HOOK int accept(int fd, sockaddr* address, socklen_t* size) {
  return channel::debugger_fd >= 0 ? channel::debugger_fd : REAL(accept)(fd, address, size);
}

// glibc declares poll's first argument as write-only.
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
HOOK int poll(pollfd* fds, nfds_t count, int timeout) {
  bool awaits_packet = count == 1 && fds->fd == channel::debugger_fd && fds->events == POLLIN && timeout < 0;
  if (!awaits_packet || channel::control_fd < 0) return REAL(poll)(fds, count, timeout);
  channel::serve_while_idle();
  fds->revents = POLLIN;
  return 1;
}
