#include "translation.h"

#include <algorithm>
#include <utility>

#include "range_set.h"
#include "summary.h"

namespace softticks {
namespace {

// A trap to ask for more code costs as much as translating dozens of
// instructions, so each one also translates this many that may run next.
constexpr size_t kTranslateAhead = 300;
constexpr size_t kLongestRun = 2000;
constexpr size_t kRoomForOneTrap = 4 << 20;

// Where some process may have code that differs from the file it maps.
auto& private_copies = immortal<RangeSet>();

Book& book_of(Region& region, Style style) {
  return style == Style::Plain ? region.plain : region.styled[static_cast<size_t>(style) - 1];
}

bool uses_tables(Style style) { return style != Style::Plain && style != Style::Marking && style != Style::Steps; }

// Most of the code of a style that uses the tables is cold.
Range area_of(Region& region, Style style, bool cold) {
  u64 begin = book_of(region, style).code - reinterpret_cast<u8*>(&region), end = begin + sizeof(Book::code);
  u64 border = uses_tables(style) ? begin + sizeof(Book::code) / 4 : end;
  return cold ? Range{border, end} : Range{begin, border};
}

}  // namespace

Translation::Translation(Region& region, u64 base, Style style, u32 id)
    : main(region, base, area_of(region, style, false), book_of(region, style).buckets, id),
      cold(region, base, area_of(region, style, true), nullptr, id + 1),
      base_(base),
      region_(region),
      book_(book_of(region, style)) {
  main.style = style;
  if (has_timeline) main.sites = &sites_;
  if (uses_tables(style)) main.cold = &cold;
  reset();
}

void Translation::reset() {
  collect_blocks();
  pages_.clear();
  dirty_.clear();
  entries_ = {};
  links_.assign(1, {});  // index 0 ends a list
  main.clear();
  cold.clear();
  std::ranges::fill(book_.buckets, base_ + main.here());
  main.lookup_miss();
}

void Translation::collect_blocks() {
  for (size_t i = 0; i < main.blocks.size(); i++) {
    if (std::exchange(region_.ran[i], 0)) open_summary().ran.add(main.blocks[i]);
  }
}

// ---- Keeping up with memory ------------------------------------------------

void Translation::note_private_copy(Range range) { private_copies.add(range); }

void Translation::note_write(Range range) {
  u64 first = page_of(std::max(range.begin, kMaxInstruction) - kMaxInstruction);
  for (auto it = pages_.lower_bound(first); it != pages_.end() && it->first < range.end; ++it) {
    if (!it->second.dirty) dirty_.push_back(&it->second);
    it->second.dirty = true;
  }
}

void Translation::sync(pid_t tid, const Maps& maps, const std::vector<u64>& hardware_breakpoints) {
  tid_ = tid;
  if (hardware_breakpoints != hardware_breakpoints_) {
    for (u64 address : hardware_breakpoints_) note_write({address, address + 1});
    for (u64 address : hardware_breakpoints) note_write({address, address + 1});
    hardware_breakpoints_ = hardware_breakpoints;
  }
  if (maps.id != maps_.id) {
    maps_ = maps;
    for (auto& [base, page] : pages_) {
      if (!page.same_file(maps) || private_copies.overlaps(page.span())) refresh(page);
    }
  }
  for (Page* page : dirty_) {
    if (page->dirty) refresh(*page);
  }
  dirty_.clear();
}

void Translation::set_sites(const Sites& sites) {
  if (sites == sites_) return;
  forget(sites_);
  forget(sites_ = sites);
}

void Translation::set_scope(const Scope& scope) {
  if (!is_about_sharing(main.style) || scope == scope_) return;
  scope_ = scope;
  reset();
}

void Translation::forget(const Sites& sites) {
  for (const auto& [address, site] : sites) {
    auto page = pages_.find(page_of(address));
    if (page == pages_.end()) continue;
    page->second.kill_blocks({address, address + 1});
    note_write({address, address + 1});  // to lay its traps again
  }
}

void Translation::refresh(Page& page) {
  page.refresh(tid_, maps_);
  page.lay_traps(main.points, hardware_breakpoints_);
}

Page* Translation::page_at(u64 guest) {
  if (!maps_.text_at(guest)) return nullptr;
  auto [it, added] = pages_.try_emplace(page_of(guest), page_of(guest), region_);
  if (added || it->second.fluid()) refresh(it->second);
  return &it->second;
}

bool Translation::has_int3_at(u64 guest) {
  Page* page = page_at(guest);
  return page && page->has_int3_at(guest);
}

// ---- Translating -----------------------------------------------------------

u64 Translation::host_address(u64 guest, bool indirect_target) {
  bool cold_is_full = main.cold && cold.room() < kRoomForOneTrap;
  if (main.room() < kRoomForOneTrap || cold_is_full || main.blocks.size() + 2 * kPage > kMostBlocks) reset();
  Page* page = page_at(guest);
  if (!page || !page->decode(guest).translatable) return 0;
  Entry& entry = entries_[guest];
  bool needs_landing = indirect_target && !entry.has_landing;
  if (needs_landing) {
    main.landing(guest);
    entry.has_landing = true;
  }
  if (needs_landing || entry.state != Entry::Live) {
    size_t translated = translate_run(guest, needs_landing);
    for (size_t i = 0; i < main.exits.size() && translated < kTranslateAhead; i++) {
      translated += translate_run(main.exits[i].guest, false);
    }
    link_exits();
  }
  return base_ + entry.offset;
}

// Translates blocks in the guest's own order, across conditional branches and
// calls. `falling` tells that the code just emitted runs on into `guest`.
// Returns the number of instructions.
size_t Translation::translate_run(u64 guest, bool falling) {
  size_t count = 0;
  while (count < kLongestRun) {
    Entry& entry = entries_[guest];
    Page* page = entry.state == Entry::Live ? nullptr : page_at(guest);
    if (!page || !decode_block(*page, guest)) break;
    count += block_.size();

    go_live(entry);
    const Instruction& last = block_.back();
    u32 first_point = main.points.size();
    falling = main.block(block_, page->fluid());
    page->add({&entry, {guest, last.next()}, first_point, static_cast<u32>(main.points.size())});
    page->lay_traps(main.points, hardware_breakpoints_);

    guest = last.next();
    if (last.is_call() && !std::exchange(entries_[guest].has_landing, true)) {
      main.landing(guest);
      falling = true;
    }
    if (!falling) break;
  }
  if (falling) main.jump(guest);
  return count;
}

bool Translation::decode_block(Page& page, u64 guest) {
  block_.clear();
  while (block_.empty() || block_.back().kind == Instruction::Plain) {
    Instruction in = page.decode(guest, main.style != Style::Plain && main.style != Style::Leaves);
    if (!in.translatable) break;
    block_.push_back(in);
    guest = in.next();
  }
  return !block_.empty();
}

// Points every branch to `entry` at the block about to be emitted.
void Translation::go_live(Entry& entry) {
  if (entry.state == Entry::Dead) {
    // Its predecessor may fall into the old block. Every block has room for a jump.
    reinterpret_cast<u8*>(&region_)[entry.offset] = 0xe9;
    link(entry, entry.offset + 1);
  }
  entry.state = Entry::Live;
  entry.offset = main.here();
  for (u32 i = entry.last_link; i; i = links_[i].previous) main.aim(links_[i].site, entry.offset);
}

void Translation::link(Entry& entry, u32 site) {
  links_.push_back({site, entry.last_link});
  entry.last_link = links_.size() - 1;
}

void Translation::link_exits() {
  for (auto [site, guest] : main.exits) {
    Entry& entry = entries_[guest];
    if (entry.state == Entry::Unknown) {
      entry.state = Entry::Stub;
      entry.offset = main.here();
      main.stop(guest);
    }
    link(entry, site);
    main.aim(site, entry.offset);
  }
  main.exits.clear();
}

}  // namespace softticks
