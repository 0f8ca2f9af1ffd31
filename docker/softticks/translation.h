// The code of a cache that was translated in one style, kept true to memory.
#pragma once

#include <map>
#include <vector>

#include "maps.h"
#include "page.h"
#include "translator.h"

namespace softticks {

class Translation {
 public:
  // Its translators get the numbers `id` and `id + 1`.
  Translation(Region& region, u64 base, Style style, u32 id);

  Translator main;
  Translator cold;

  // Must be told of all memory that may have changed, other than by being mapped.
  void note_write(Range range);
  static void note_private_copy(Range range);

  // Makes the code match this thread's memory and breakpoints.
  void sync(pid_t tid, const Maps& maps, const std::vector<u64>& hardware_breakpoints);
  void set_sites(const Sites& sites);
  void set_scope(const Scope& scope);

  // Returns where to run `guest`, or 0 if it must be stepped in place.
  u64 host_address(u64 guest, bool indirect_target);

  bool has_int3_at(u64 guest);

  // Moves the blocks that have run into the open summary.
  void collect_blocks();

 private:
  struct Link {
    u32 site;
    u32 previous;
  };

  void reset();
  Page* page_at(u64 guest);
  void refresh(Page& page);
  void forget(const Sites& sites);
  size_t translate_run(u64 guest, bool falling);
  bool decode_block(Page& page, u64 guest);
  void go_live(Entry& entry);
  void link(Entry& entry, u32 site);
  void link_exits();

  u64 base_;
  Region& region_;
  Book& book_;
  Sites sites_;
  Scope scope_;
  std::map<u64, Page> pages_;
  std::vector<Page*> dirty_;
  Entries entries_;
  std::vector<Link> links_;
  std::vector<Instruction> block_;

  // Of the last sync.
  pid_t tid_ = 0;
  Maps maps_;
  std::vector<u64> hardware_breakpoints_;
};

}  // namespace softticks
