// The translated code of all the processes that descend from one exec.
#pragma once

#include <map>
#include <vector>

#include "maps.h"
#include "page.h"
#include "translator.h"

namespace softticks {

class Cache {
 public:
  // Takes over the file, which tracees map at `base`.
  Cache(int fd, u64 base);
  ~Cache();
  Cache(const Cache&) = delete;

  u64 inode() const { return inode_; }

  // Must be told of all memory that may have changed, other than by being mapped.
  void note_write(Range range);
  static void note_private_copy(Range range);

  // Makes the translations match this thread's memory and breakpoints.
  void sync(pid_t tid, const Maps& maps, const std::vector<u64>& hardware_breakpoints);

  // Returns where to run `guest`, or 0 if it must be stepped in place.
  u64 host_address(u64 guest, bool indirect_target);

  // Returns where to run just this instruction, followed by a trap.
  u64 host_address_for_step(const Instruction& in);

  bool has_int3_at(u64 guest);

  // Turns guest registers into those that run `host` for at most `budget` ticks.
  void enter(Regs& regs, u64 host, u64 budget);

  struct Departure {
    u64 ticks = 0;
    u16 flags = 0;        // of the Point
    bool undone = false;  // an indirect branch was taken back
  };

  // Turns the registers of a thread that stopped in the cache into the guest's.
  Departure leave(pid_t tid, Regs& regs);

  bool contains(u64 address) const { return address - base_ < sizeof(Region); }

 private:
  struct Link {
    u32 site;
    u32 previous;
  };

  void reset();
  Page* page_at(u64 guest);
  void refresh(Page& page);
  size_t translate_run(u64 guest, bool falling);
  bool decode_block(Page& page, u64 guest);
  void go_live(Entry& entry);
  void link(Entry& entry, u32 site);
  void link_exits();
  const Translator& translator_of(u64 host) const;
  void correct_x87_address(pid_t tid);

  u64 base_;
  u64 inode_;
  Region& region_;
  Translator main_;
  Translator stepper_;
  std::map<u64, Page> pages_;
  std::vector<Page*> dirty_;
  Entries entries_;
  std::vector<Link> links_;
  std::vector<Instruction> block_;
  u64 first_cursor_ = 0;

  // Of the last sync.
  pid_t tid_ = 0;
  Maps maps_;
  std::vector<u64> hardware_breakpoints_;
};

}  // namespace softticks
