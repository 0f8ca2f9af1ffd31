// One page of guest code and the blocks translated from it.
//
// Setting a breakpoint or unmapping the page only lays traps over the blocks, so
// a debugger's toggling and rr's checkpoints cost no new translation.
#pragma once

#include <span>
#include <vector>

#include "entry.h"
#include "instruction.h"
#include "maps.h"
#include "region.h"

namespace softticks {

class Page {
 public:
  struct Block {
    Entry* entry;
    Range guest;
    u32 first_point;
    u32 end_point;
  };

  // An instruction can straddle into the next page.
  static constexpr size_t kSpan = kPage + kMaxInstruction;

  Page(u64 base, Region& region) : base_(base), memory_(reinterpret_cast<u8*>(&region)) {}

  bool dirty = true;  // must be compared with memory before its blocks run

  Range span() const { return {base_, base_ + kSpan}; }

  // Reports whether the guest itself can change this code. Its translation then
  // checks every instruction before running it.
  bool fluid() const { return fluid_; }

  // Reports whether `maps` has here the very file pages that were last read.
  bool same_file(const Maps& maps) const;

  // Reads the page again and kills the blocks that it no longer matches.
  // lay_traps must follow.
  void refresh(pid_t tid, const Maps& maps);

  void lay_traps(std::span<const Point> points, std::span<const u64> hardware_breakpoints);

  Instruction decode(u64 address, bool with_accesses = false) const;
  bool has_int3_at(u64 address) const;
  void kill_blocks(Range guest);
  void add(const Block& block) { blocks_.push_back(block); }

 private:
  struct Patch {
    u32 offset;
    u8 original;
  };

  void adopt(const u8* now, size_t size);
  bool trap_instruction(const Block& block, std::span<const Point> points, u64 address);
  void patch(u32 offset);
  void lift_traps();

  u64 base_;
  u8* memory_;
  u8 code_[kSpan];  // without the breakpoints
  size_t size_ = 0;
  bool mapped_ = false;
  bool fluid_ = false;
  Origin origins_[2];
  std::vector<u64> breakpoints_;
  std::vector<Block> blocks_;
  std::vector<Patch> patches_;
};

}  // namespace softticks
