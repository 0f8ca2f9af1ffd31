#include "page.h"

#include <algorithm>

#include "tracee.h"

namespace softticks {
namespace {

std::vector<size_t> differences(const u8* a, const u8* b, size_t size) {
  constexpr size_t chunk = 128;
  std::vector<size_t> offsets;
  for (size_t begin = 0; begin < size; begin += chunk) {
    size_t end = std::min(begin + chunk, size);
    if (!memcmp(a + begin, b + begin, end - begin)) continue;
    for (size_t i = begin; i < end; i++) {
      if (a[i] != b[i]) offsets.push_back(i);
    }
  }
  return offsets;
}

bool is_settled_file(const Text& text) { return text.origin.inode && !text.fluid && !text.is_new; }

}  // namespace

bool Page::same_file(const Maps& maps) const {
  const Text* text = maps.text_at(base_);
  if (!text) return !mapped_;
  const Text* next = maps.text_at(base_ + kPage);
  if (!mapped_ || fluid_ || !is_settled_file(*text) || (next && !is_settled_file(*next))) return false;
  return origins_[0] == maps.origin_of(base_) && origins_[1] == maps.origin_of(base_ + kPage);
}

void Page::refresh(pid_t tid, const Maps& maps) {
  dirty = false;
  origins_[0] = maps.origin_of(base_);
  origins_[1] = maps.origin_of(base_ + kPage);
  u8 now[kSpan];
  const Text* text = maps.text_at(base_);
  const Text* next = maps.text_at(base_ + kPage);
  size_t size = text ? tracee::peek(tid, base_, now, next ? kSpan : kPage) : 0;

  breakpoints_.clear();
  mapped_ = size > 0;
  if (!mapped_) return;
  bool fluid = text->fluid || (next && next->fluid);
  if (fluid && !fluid_) kill_blocks(span());
  fluid_ = fluid;
  adopt(now, size);
}

void Page::adopt(const u8* now, size_t size) {
  if (size < size_) kill_blocks({base_ + size, base_ + size_});
  if (size > size_) memcpy(code_ + size_, now + size_, size - size_);
  size_ = size;

  // Amid other changes, an int3 byte is more likely new code than a breakpoint.
  std::vector<size_t> changed = differences(code_, now, size);
  bool rewritten =
      fluid_ || std::ranges::any_of(changed, [&](size_t i) { return now[i] != kInt3 && code_[i] != kInt3; });
  for (size_t i : changed) {
    if (now[i] == kInt3 && !rewritten) {
      breakpoints_.push_back(base_ + i);
    } else {
      code_[i] = now[i];
      kill_blocks({base_ + i, base_ + i + 1});
    }
  }
}

void Page::kill_blocks(Range guest) {
  lift_traps();
  std::erase_if(blocks_, [&](const Block& block) {
    if (!block.guest.overlaps(guest)) return false;
    block.entry->state = Entry::Dead;
    memory_[block.entry->offset] = kInt3;
    return true;
  });
}

void Page::lay_traps(std::span<const Point> points, std::span<const u64> hardware_breakpoints) {
  lift_traps();
  if (!mapped_) {
    for (const Block& block : blocks_) patch(block.entry->offset);
    return;
  }
  if (breakpoints_.empty() && hardware_breakpoints.empty()) return;
  for (const Block& block : blocks_) {
    for (u64 address : hardware_breakpoints) {
      if (block.guest.contains(address)) trap_instruction(block, points, address);
    }
    for (u64 address : breakpoints_) {
      if (block.guest.contains(address) && !trap_instruction(block, points, address)) {
        // In the middle of an instruction, the byte makes it another instruction.
        kill_blocks({address, address + 1});
        return lay_traps(points, hardware_breakpoints);
      }
    }
  }
}

bool Page::trap_instruction(const Block& block, std::span<const Point> points, u64 address) {
  for (u32 i = block.first_point; i < block.end_point; i++) {
    if (points[i].guest == address && (points[i].flags & Point::kStart)) {
      patch(points[i].offset);
      return true;
    }
  }
  return false;
}

void Page::patch(u32 offset) {
  if (memory_[offset] == kInt3) return;
  patches_.push_back({offset, memory_[offset]});
  memory_[offset] = kInt3;
}

void Page::lift_traps() {
  for (const Patch& p : patches_) memory_[p.offset] = p.original;
  patches_.clear();
}

Instruction Page::decode(u64 address, bool with_accesses) const {
  size_t at = address - base_;
  if (!mapped_ || at >= kPage) return {};
  Instruction in = Instruction::decode(address, code_ + at, size_ - at, with_accesses);
  for (u64 breakpoint : breakpoints_) {
    if (address < breakpoint && breakpoint < in.next()) return {};
  }
  return in;
}

bool Page::has_int3_at(u64 address) const {
  return mapped_ && (code_[address - base_] == kInt3 || std::ranges::count(breakpoints_, address));
}

}  // namespace softticks
