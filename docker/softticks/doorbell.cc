#include "doorbell.h"

#include <unordered_map>

#include "orders.h"

namespace softticks::doorbell {
namespace {

struct Slots {
  u64 holding = 0;  // a bit for each register that has the doorbell's address
  u64 enabled = 0;
  bool introduced = false;
};

auto& threads = immortal<std::unordered_map<pid_t, Slots>>();

}  // namespace

u64 filter(pid_t tid, int number, u64 value) {
  Slots& slots = threads[tid];
  if (number < 4) slots.holding = (slots.holding & ~(1 << number)) | (value == kDoorbell) << number;
  if (number != 7) return value;
  slots.enabled = 0;
  for (int slot = 0; slot < 4; slot++) {
    u64 enabling = 3 << 2 * slot;
    if (!(slots.holding >> slot & 1) || !(value & enabling)) continue;
    slots.enabled |= 1 << slot;
    value &= ~enabling;
  }
  return value;
}

u64 status_of(pid_t tid) {
  auto it = threads.find(tid);
  return it == threads.end() ? 0 : it->second.enabled & it->second.holding;
}

void introduce(pid_t tid) { threads[tid].introduced = true; }
bool is_introduced(pid_t tid) { return threads[tid].introduced; }

void forget(pid_t tid) { threads.erase(tid); }

}  // namespace softticks::doorbell
