#include "clock.h"

#include "tracee.h"

namespace softticks {

Rest Rest::read(pid_t tid) {
  Rest rest;
  tracee::peek(tid, kAddress, &rest, sizeof rest);
  return rest;
}

void Rest::write(pid_t tid, const Rest& before) const {
  if (at.clock != before.at.clock) tracee::request(PTRACE_POKEDATA, tid, kAddress, at.clock);
  if (at.pc != before.at.pc) tracee::request(PTRACE_POKEDATA, tid, kAddress + 8, at.pc);
  if (sp != before.sp) tracee::request(PTRACE_POKEDATA, tid, kAddress + 16, sp);
}

}  // namespace softticks
