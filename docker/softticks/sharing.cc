// The two styles that find the memory which threads share, and then log its use.
//
// Both look each access up by its 64-byte line. A shift would change the flags,
// so the address is multiplied by 4, stored, and loaded again from one byte further on.

#include <algorithm>

#include "bytecode.h"
#include "cache.h"
#include "log.h"
#include "translator.h"

namespace softticks {
namespace {

constexpr u64 kLine = 64;
constexpr u8 kGdbR14 = 14;

// Where a table lies from the base of gs.
constexpr u32 kTouchedAt = offsetof(Region, touched) - offsetof(Region, tables);
constexpr u32 kSharedAt = offsetof(Region, shared) - offsetof(Region, tables);

// The lines of every range that was ever ordered. They outlive a cache, and come with only the first orders of a search.
auto& shared_lines = immortal<std::set<std::pair<u64, u64>>>();

bool is_ignored(const Scope& scope, u64 guest) {
  auto it = std::ranges::upper_bound(scope.ignored, guest, {}, &Range::end);
  return it != scope.ignored.end() && it->contains(guest);
}

// An access of up to a word is taken to stay within one line.
std::vector<Access> ends_of(Access access) {
  std::vector<Access> ends{access};
  access.displacement += access.size - 1;
  if (access.size > 8) ends.push_back(access);
  return ends;
}

}  // namespace

void share(Range range) { shared_lines.emplace(range.begin / kLine, (range.end + kLine - 1) / kLine); }

void Cache::arm_sharing(Style style) {
  if (style == Style::Touches) memset(region_.touched, 0, sizeof region_.touched);
  if (style != Style::Shared || std::exchange(shared_ranges_, shared_lines.size()) == shared_lines.size()) return;
  for (auto [first, end] : shared_lines) {
    for (u64 line = first; line < std::min(end, first + sizeof region_.shared); line++) region_.shared[line % sizeof region_.shared] = 1;
  }
}

void Translator::note_sharing(u64 guest, const Access& access, Program place) {
  const Scope& scope = the_log().orders().scope;
  bool goroutines_stack = scope.goroutines && access.base == RSP;
  if (access.pushes_or_pops || access.thread_local_base || goroutines_stack || is_ignored(scope, guest)) return;
  Probe details{access.writes ? Record::Write : Record::Read, guest, 4, 0, access};
  place.reg(kGdbR14);
  if (!cold || access.repeated || access.short_address || access.size > kLine) return probe(details, place.code);
  if (style == Style::Shared) return watch_shared(details, place.code);
  for (const Access& end : ends_of(access)) watch_touch(end, details, place.code, scope.goroutines);
}

// Runs a probe unless the table says that this owner has touched the line in this way.
void Translator::watch_touch(const Access& end, const Probe& details, std::span<const u8> program, bool goroutines) {
  u32 table = kTouchedAt + end.writes * sizeof Region::touched[0];
  borrow(RCX);
  borrow(RDX);
  mark(details.guest);
  if (end.base < 0 && end.index < 0) {
    load_constant(RDX, end.displacement);
  } else {
    memory_operation(true, 0x8d, RDX, end);  // lea rdx, [address]
  }
  emit({0x48, 0x8d, 0x14, 0x95, 0, 0, 0, 0, 0xb2, 0});  // lea rdx, [rdx*4]; mov dl, 0
  store(offsetof(Region, line), RDX);
  if (!goroutines) load(RCX, offsetof(Region, owner));
  goroutines ? emit({0x4a, 0x8d, 0x14, 0x32}) : emit({0x48, 0x8d, 0x14, 0x0a});  // lea rdx, [rdx + r14 or rcx]
  touch_entry(0x8b, RCX, table);
  emit({0x48, 0x8d, 0x4c, 0x11, 1, 0xe3, 5, 0xe9});  // lea rcx, [rcx+rdx+1]; jrcxz over the jump
  relative(cold->at_);

  begin_cold(details.guest);
  cold->emit({0x48, 0xf7, 0xd2});  // not rdx
  cold->store(offsetof(Region, entry), RDX);
  cold->probe(details, program);
  cold->load(RDX, offsetof(Region, entry));
  cold->touch_entry(0x89, RDX, table);
  end_cold();
  give_back(RCX);
  give_back(RDX);
  mark(details.guest);
}

// Emits a move between a register and the table's entry for Region::line.
void Translator::touch_entry(int opcode, Gpr reg, u32 table) {
  emit({0x0f, 0xb7, 0x0d});  // movzx ecx, word [line+1]
  relative(offsetof(Region, line) + 1);
  emit({0x65, 0x48, opcode, reg << 3 | 4, 0xcd});  // gs:[rcx*8+table]
  emit32(table);
}

void Translator::watch_shared(const Probe& details, std::span<const u8> program) {
  borrow(RCX);
  mark(details.guest);
  for (const Access& end : ends_of(details.access)) {
    if (end.displacement != details.access.displacement) load(RCX, slot_of(RCX));
    memory_operation(false, 0x8d, RCX, end);  // lea ecx, [address]
    emit({0x8d, 0x0c, 0x8d, 0, 0, 0, 0});     // lea ecx, [rcx*4]
    store(offsetof(Region, line), RCX);
    emit({0x8b, 0x0d});  // mov ecx, [line+1]
    relative(offsetof(Region, line) + 1);
    emit({0x65, 0x0f, 0xb6, 0x89});  // movzx ecx, byte gs:[rcx+table]
    emit32(kSharedAt);
    emit({0xe3, 5, 0xe9});  // jrcxz over the jump
    relative(cold->at_);
  }
  begin_cold(details.guest);
  cold->probe(details, program);
  end_cold();
  give_back(RCX);
  mark(details.guest);
}

}  // namespace softticks
