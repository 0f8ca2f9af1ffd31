// A set of addresses, kept as disjoint ranges.
#pragma once

#include <algorithm>
#include <map>

#include "common.h"

namespace softticks {

class RangeSet {
 public:
  void add(Range range) {
    auto it = begin_by_end_.lower_bound(range.begin);
    if (it != begin_by_end_.end() && it->second <= range.begin && range.end <= it->first) return;
    while (it != begin_by_end_.end() && it->second <= range.end) {
      range = {std::min(range.begin, it->second), std::max(range.end, it->first)};
      it = begin_by_end_.erase(it);
    }
    begin_by_end_[range.end] = range.begin;
  }

  bool overlaps(Range range) const {
    auto it = begin_by_end_.upper_bound(range.begin);
    return it != begin_by_end_.end() && it->second < range.end;
  }

 private:
  std::map<u64, u64> begin_by_end_;
};

}  // namespace softticks
