// The translated code of all the processes that descend from one exec.
#pragma once

#include <array>
#include <memory>

#include "translation.h"

namespace softticks {

class Cache {
 public:
  // Takes over the file, which tracees map at `address`.
  Cache(int fd, u64 address);
  ~Cache();
  Cache(const Cache&) = delete;

  u64 inode() const { return inode_; }
  bool contains(u64 address) const { return address - address_ < file_size(); }

  void note_write(Range range);

  // Chooses the code that runs next: that which follows the service's orders, or else the plain one.
  void choose(bool under_orders);
  Translation& code() { return *code_; }

  // Each returns where to run something that ends in a trap: one instruction,
  // only the probes before it, or nothing at all. The second gives 0 if there are none.
  u64 host_address_for_step(const Instruction& in);
  u64 host_address_for_probes(const Instruction& in);
  u64 host_address_for_stop(u64 guest);

  // Turns guest registers into those that run `host` for at most `budget` branches.
  void enter(Regs& regs, u64 host, u64 budget, u64 clock);

  struct Departure {
    u64 ticks = 0;
    u64 branches = 0;     // that advance the clock
    u16 flags = 0;        // of the Point
    bool undone = false;  // an indirect branch was taken back
  };

  // Reports whether a thread is in the cache, or has gone from it to make a call on rr's page.
  bool runs(const Regs& regs) const { return contains(regs.rip) || (page_of(regs.rip) == kRRPage && contains(regs.rsp)); }

  // Turns the registers of a thread that stopped in the cache into the guest's.
  Departure leave(pid_t tid, Regs& regs);

  // Returns where a probe goes on after a fault at `host`, or 0 if no probe is there.
  u64 probe_exit(u64 host) const;
  void drain_log();
  void collect_marks();

 private:
  const Translator& translator_of(u64 host) const;
  const Translator& translator_numbered(u32 id) const;
  void arm(const Orders& orders);
  void arm_sharing(Style style);  // sharing.cc
  void fill_table(size_t table, Range range);
  void collect_shadow();
  u64 count_ticks(u64 branches) const;
  void correct_x87_address(pid_t tid);

  int fd_;
  u64 address_;
  u64 base_;  // of the Region
  u64 inode_;
  u8* memory_;
  Region& region_;
  Translator stepper_;
  std::array<std::unique_ptr<Translation>, kStyles> translations_;
  Translation* code_ = nullptr;
  u64 armed_for_ = 0;  // a version of the orders
  bool tables_in_use_ = false;
  size_t shared_ranges_ = 0;  // that Region::shared holds

  // Of the last entry.
  u64 first_cursor_ = 0;
  u64 first_clock_ = 0;
  u64 guest_gs_ = 0;
};

}  // namespace softticks
