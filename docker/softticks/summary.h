// What happened in each stretch of a replay, so that a search can pass over most of them.
//
// A summary may say that something happened when it did not, and never the reverse.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "common.h"

namespace softticks {

// Footprint is a set of bytes, known by the low 32 bits of their addresses.
class Footprint {
 public:
  void add(Range range);
  // Adds the bytes that are set in a page of the shadow, and reports whether any are.
  bool add_shadow_page(u64 offset, const u8* page);
  void add(const Footprint& other);
  bool overlaps(Range range) const;
  // Appends the parts of a range that are in the set.
  void list(Range range, std::vector<Range>& parts) const;

  // Frees the bits of full pages, or of all pages if memory is short. Returns the bytes still in use.
  size_t compact(bool coarsen);
  size_t pages() const { return pages_.size(); }

 private:
  using Bits = std::array<u64, kPage / 64>;

  Bits* bits_of(u32 page);

  std::map<u32, std::unique_ptr<Bits>> pages_;  // null for a whole page
  std::vector<Range> wide_;
};

struct Summary {
  Footprint written;  // and, kLeavePlane further on, the stack slots that were left
  Footprint ran;
};

// The summary of the stretch that is being replayed.
Summary& open_summary();

// Closes it, and returns how many pages it wrote. Those of stretches from `number` on are dropped.
size_t seal_summary(size_t number);

// Returns a byte for each stretch: whether it may have written, or run, any of the ranges.
std::vector<u8> stretches_with(std::span<const Range> written, std::span<const Range> ran);

// Returns the parts of the ranges that any stretch may have run.
std::vector<Range> ran_within(std::span<const Range> ranges);

}  // namespace softticks
