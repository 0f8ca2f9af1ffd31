// Turns guest instructions into host code that counts ticks.
//
// The host code never touches the flags, and writes to guest memory exactly what
// the guest's code would. Every host address is covered by a Point, so a thread
// can be taken out of the cache wherever it stops.
#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

#include "bytecode.h"
#include "instruction.h"
#include "record.h"
#include "region.h"

namespace softticks {

constexpr u16 bit(int reg) { return 1 << reg; }
constexpr u32 slot_of(int reg) { return offsetof(Region, saved) + 8 * reg; }

class Translator {
 public:
  // Exit is a direct branch whose 32-bit displacement has yet to be filled in.
  struct Exit {
    u32 site;
    u64 guest;
  };

  // Writes into `area` of a Region that the tracee maps at `base`. Without buckets,
  // an indirect branch traps. `id` tells its probes' records from those of others.
  Translator(Region& region, u64 base, Range area, u64* buckets, u32 id);

  Style style = Style::Plain;
  const Sites* sites = nullptr;  // null without a timeline
  Translator* cold = nullptr;    // takes the code that rarely runs

  std::vector<Point> points;
  std::vector<Exit> exits;
  std::vector<Probe> probes;
  std::vector<Range> blocks;  // by their place in Region::ran

  void clear();
  u32 here() const { return at_; }
  size_t room() const { return constants_ - at_; }
  bool holds(u64 offset) const { return area_.contains(offset); }
  const Point& point_at(u32 offset) const;
  const Probe& probe_at(u32 offset) const;

  // Emits instructions of which only the last may branch. Returns whether
  // control can run off the end, into whatever is emitted next. With `guarded`,
  // each one traps instead of running if memory no longer holds it.
  bool block(std::span<const Instruction> instructions, bool guarded);

  // Emits what goes before an instruction, and not the instruction itself.
  void probes_only(const Instruction& in);

  void jump(u64 guest);
  void stop(u64 guest);

  // Emits the end of every bucket's chain.
  void lookup_miss();

  // Emits a link of a bucket's chain. It falls through if the target is `guest`.
  void landing(u64 guest);

  void aim(u32 site, u32 destination);

 private:
  // The jumps out of a probe's program.
  struct Escapes {
    std::vector<u32> unwanted;
    std::vector<u32> unreadable;
  };

  void count_branch(u64 guest, bool is_tick);
  void guard_code(const Instruction& in);
  void plain(const Instruction& in);
  void rebased(const Instruction& in);
  void guard_x87_state(u64 guest);
  void branch(const Instruction& in);
  void call_in_place(const Instruction& in);
  void indirect(const Instruction& in);
  void load_target(const Instruction& in);
  void push_return_address(u64 address);
  void lend_r11(u64 guest);
  void reclaim_r11(u64 guest);

  // probes.cc
  void instrument(const Instruction& in);
  void log_registers(u64 guest);
  void note_access(u64 guest, const Access& access);
  void note_block(Range guest);
  void mark_shadow(Access access);
  void watch(size_t table, const Probe& details, std::span<const u8> program);
  void begin_cold(u64 guest);
  void end_cold();
  void probe(Probe details, std::span<const u8> program);
  void commit_record(u32 values);
  void point_stack_at(u32 slot);
  void memory_operation(bool wide, int opcode, int reg, const Access& access);

  // sharing.cc
  void note_sharing(u64 guest, const Access& access, Program place);
  void watch_touch(const Access& end, const Probe& details, std::span<const u8> program, bool goroutines);
  void touch_entry(int opcode, Gpr reg, u32 table);
  void watch_shared(const Probe& details, std::span<const u8> program);

  // bytecode.cc
  void compile(std::span<const u8> program, u64 guest, Escapes& escapes);
  void operation(u8 op, u64 operand, u64 guest, Escapes& escapes);
  void push_register(u64 gdb_number, u64 guest);

  void mark(u64 guest, u16 flags = 0);
  void borrow(Gpr reg);
  void give_back(Gpr reg);
  void exit_to(u64 guest);

  void emit(std::initializer_list<int> bytes);
  void emit(const void* bytes, size_t size);
  void emit32(u32 value) { emit(&value, sizeof value); }
  u32 constant(u64 value);
  u32 hole();  // room for a displacement that `aim` fills in
  void relative(u32 destination, int bytes_after = 0);
  void store(u32 slot, int reg);
  void load(int reg, u32 slot);
  void load_constant(int reg, u64 value);

  u8* memory_;
  u64 base_;
  Range area_;
  u64* buckets_;
  u32 id_;
  u32 at_;
  u32 constants_;  // they grow down from the end of the area
  u16 saved_;
  u16 flags_;
};

}  // namespace softticks
