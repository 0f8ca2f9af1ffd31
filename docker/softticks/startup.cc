#include "startup.h"

#include <fcntl.h>
#include <pthread.h>
#include <sysexits.h>
#include <unistd.h>

#include <charconv>
#include <string>
#include <string_view>

#include "aim.h"
#include "channel.h"
#include "common.h"

namespace softticks {
namespace {

int program_stdout = -1;
int program_stderr = -1;

void give_back(int original, int fd) {
  if (original < 0) {
    REAL(close)(fd);
  } else {
    dup2(original, fd);
  }
}

// Returns the descriptor that a variable names, or -1 if it is not set.
int descriptor_in(const char* variable) {
  if (!getenv(variable)) return -1;
  std::string_view number = getenv(variable);
  int fd = -1;
  const char* end = std::from_chars(number.begin(), number.end(), fd).ptr;
  if (end != number.end() || fd <= STDERR_FILENO || fcntl(fd, F_SETFD, FD_CLOEXEC) < 0) {
    fprintf(stderr, "softticks: %s must be the number of an open descriptor above 2\n", variable);
    _exit(EX_USAGE);
  }
  return fd;
}

// rr starts the program by fork, so its child takes the original descriptors back.
void divert_output(int fd) {
  program_stdout = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  program_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (dup2(fd, STDOUT_FILENO) < 0 || dup2(fd, STDERR_FILENO) < 0) die("cannot divert rr's output");
  REAL(close)(fd);
  pthread_atfork(nullptr, nullptr, [] {
    give_back(program_stdout, STDOUT_FILENO);
    give_back(program_stderr, STDERR_FILENO);
  });
}

// Other entries are the program's, as all are when the loader's --preload brought us in.
void leave_preload_list() {
  const char* list = getenv("LD_PRELOAD");
  Dl_info self;
  if (!list || !dladdr(reinterpret_cast<void*>(start_up), &self)) return;
  std::string others;
  bool listed = false;
  for (const char* entry = list; *entry; entry += strspn(entry, ": ")) {
    std::string name(entry, strcspn(entry, ": "));
    entry += name.size();
    if (name == self.dli_fname || name == basename(self.dli_fname)) {
      listed = true;
    } else if (!name.empty()) {
      others += (others.empty() ? "" : ":") + name;
    }
  }
  if (listed) others.empty() ? unsetenv("LD_PRELOAD") : setenv("LD_PRELOAD", others.c_str(), 1);
}

void take_aim(const char* list) {
  if (!the_aim().parse(list)) {
    fputs("softticks: SOFTTICKS_AIM must be a list of OFFSET:CODE in hexadecimal\n", stderr);
    _exit(EX_USAGE);
  }
  static pid_t recorder = getpid();
  atexit([] {
    if (getpid() != recorder || the_aim().was_reached()) return;
    warn_once("The aim had no effect: no thread ran its instructions beside another. If the program was rebuilt, ask races for a new one.");
  });
}

void remove_own_variables() {
  char** kept = environ;
  for (char** variable = environ; *variable; variable++) {
    if (!std::string_view(*variable).starts_with("SOFTTICKS_")) *kept++ = *variable;
  }
  *kept = nullptr;
}

}  // namespace

void start_up() {
  step_only = getenv("SOFTTICKS_STEP");
  hardware_counter = getenv("SOFTTICKS_HARDWARE");
  skids = getenv("SOFTTICKS_SKID");
  if (const char* list = getenv("SOFTTICKS_AIM")) take_aim(list);
  has_timeline = getenv("SOFTTICKS_TIMELINE") && !hardware_counter;
  channel::debugger_fd = descriptor_in("SOFTTICKS_DEBUGGER");
  channel::control_fd = descriptor_in("SOFTTICKS_CONTROL");
  if (int fd = descriptor_in("SOFTTICKS_RR_OUTPUT"); fd >= 0) divert_output(fd);
  leave_preload_list();
  remove_own_variables();
}

}  // namespace softticks
