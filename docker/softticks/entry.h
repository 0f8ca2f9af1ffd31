// The ways into the cache, by guest address.
#pragma once

#include <deque>
#include <vector>

#include "common.h"

namespace softticks {

struct Entry {
  enum State : u8 {
    Unknown,
    Stub,  // `offset` is a trap, for branches to aim at
    Live,
    Dead,  // `offset` is a block whose code has changed, now headed by a trap
  };
  u64 guest;
  u32 next_in_bucket;
  u32 offset = 0;
  u32 last_link = 0;
  State state = Unknown;
  bool has_landing = false;
};

// Neighbouring addresses get neighbouring buckets. With std::unordered_map,
// cache misses took a third of translation time.
class Entries {
 public:
  Entry& operator[](u64 guest) {
    u32& bucket = buckets_[guest / 16 % buckets_.size()];
    for (u32 i = bucket; i; i = entries_[i - 1].next_in_bucket) {
      if (entries_[i - 1].guest == guest) return entries_[i - 1];
    }
    Entry& entry = entries_.emplace_back(guest, bucket);
    bucket = entries_.size();
    return entry;
  }

 private:
  std::vector<u32> buckets_ = std::vector<u32>(1 << 16);  // 1-based indexes
  std::deque<Entry> entries_;
};

}  // namespace softticks
