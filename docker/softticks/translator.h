// Turns guest instructions into host code that counts ticks.
//
// The host code never touches the flags, and writes to guest memory exactly what
// the guest's code would. Every host address is covered by a Point, so a thread
// can be taken out of the cache wherever it stops.
#pragma once

#include <initializer_list>
#include <span>
#include <vector>

#include "instruction.h"
#include "region.h"

namespace softticks {

class Translator {
 public:
  // Exit is a direct branch whose 32-bit displacement has yet to be filled in.
  struct Exit {
    u32 site;
    u64 guest;
  };
  enum class Indirect { LookUp, Trap };

  // Writes into `area` of a Region that the tracee maps at `base`.
  Translator(Region& region, u64 base, Range area, Indirect indirect);

  std::vector<Point> points;
  std::vector<Exit> exits;

  void clear();
  u32 here() const { return at_; }
  size_t room() const { return constants_ - at_; }
  const Point& point_at(u32 offset) const;

  // Emits instructions of which only the last may branch. Returns whether
  // control can run off the end, into whatever is emitted next. With `guarded`,
  // each one traps instead of running if memory no longer holds it.
  bool block(std::span<const Instruction> instructions, bool guarded);

  void jump(u64 guest);
  void stop(u64 guest);

  // Emits the end of every bucket's chain.
  void lookup_miss();

  // Emits a link of a bucket's chain. It falls through if the target is `guest`.
  void landing(u64 guest);

  void aim(u32 site, u32 destination);

 private:
  void count_tick(u64 guest);
  void guard_code(const Instruction& in);
  void plain(const Instruction& in);
  void rebased(const Instruction& in);
  void guard_x87_state(u64 guest);
  void branch(const Instruction& in);
  void indirect(const Instruction& in);
  void load_target(const Instruction& in);
  void push_return_address(u64 address);
  void lend_r11(u64 guest);
  void reclaim_r11(u64 guest);

  void mark(u64 guest, u16 flags = 0);
  void borrow(Gpr reg);
  void give_back(Gpr reg);
  void exit_to(u64 guest);

  void emit(std::initializer_list<int> bytes);
  void emit(const void* bytes, size_t size);
  void emit32(u32 value) { emit(&value, sizeof value); }
  void relative(u32 destination, int bytes_after = 0);
  void store(u32 slot, int reg);
  void load(int reg, u32 slot);
  void load_constant(int reg, u64 value);

  Region& region_;
  u8* memory_;
  u64 base_;
  Range area_;
  Indirect indirect_;
  u32 at_;
  u32 constants_;  // they grow down from the end of the area
  u16 saved_;
  u16 flags_;
};

}  // namespace softticks
