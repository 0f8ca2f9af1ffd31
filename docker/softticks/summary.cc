#include "summary.h"

#include <emmintrin.h>

#include <algorithm>

#include "region.h"

namespace softticks {
namespace {

// Past this, summaries tell only which pages were written.
constexpr size_t kSummaryBudget = 128 << 20;
constexpr size_t kBytesPerPage = 64;  // a node of the map
constexpr u64 kWide = 1 << 20;

auto& sealed = immortal<std::vector<Summary>>();
size_t bytes_in_use = 0;

// Calls visit(page, word, mask) for the bits of a range, until it returns true.
template <class Visit>
bool any_word(Range range, Visit visit) {
  for (u64 at = range.begin; at < range.end;) {
    u32 offset = at + kShadowSkew;
    u64 count = std::min<u64>(range.end - at, 64 - offset % 64);
    if (visit(offset / kPage, offset % kPage / 64, ~0ULL >> (64 - count) << offset % 64)) return true;
    at += count;
  }
  return false;
}

}  // namespace

Footprint::Bits* Footprint::bits_of(u32 page) {
  auto [it, added] = pages_.try_emplace(page);
  if (added) it->second = std::make_unique<Bits>();
  return it->second.get();
}

void Footprint::add(Range range) {
  if (range.end - range.begin >= kWide) {
    if (wide_.empty() || wide_.back() != range) wide_.push_back(range);
    return;
  }
  u32 current = -1;
  Bits* bits = nullptr;
  any_word(range, [&](u32 page, size_t word, u64 mask) {
    if (page != current) bits = bits_of(current = page);
    (*bits)[word] |= mask;
    return false;
  });
}

void Footprint::add(const Footprint& other) {
  wide_.insert(wide_.end(), other.wide_.begin(), other.wide_.end());
  for (const auto& [page, more] : other.pages_) {
    Bits* bits = bits_of(page);
    for (size_t word = 0; bits && word < bits->size(); word++) (*bits)[word] |= more ? (*more)[word] : ~0ULL;
  }
}

bool Footprint::add_shadow_page(u64 offset, const u8* page) {
  Bits found;
  u64 any = 0;
  for (size_t word = 0; word < found.size(); word++) {
    found[word] = 0;
    for (size_t part = 0; part < 4; part++) {
      u64 set = _mm_movemask_epi8(_mm_load_si128(reinterpret_cast<const __m128i*>(page) + 4 * word + part));
      found[word] |= set << 16 * part;
    }
    any |= found[word];
  }
  if (!any) return false;
  Bits& bits = *bits_of(static_cast<u32>(offset) / kPage);
  std::ranges::transform(bits, found, bits.begin(), std::bit_or{});
  return true;
}

bool Footprint::overlaps(Range range) const {
  if (std::ranges::any_of(wide_, [&](Range wide) { return wide.overlaps(range); })) return true;
  for (u64 at = range.begin; at < range.end && at - range.begin <= UINT32_MAX;) {
    u32 offset = at + kShadowSkew;
    auto next = pages_.lower_bound(offset / kPage);
    u64 next_start = next == pages_.end() ? 1ULL << 32 : next->first * kPage;
    if (next_start > offset) {
      at += next_start - offset;
      continue;
    }
    Range part{at, std::min(range.end, at + kPage - offset % kPage)};
    if (!next->second || any_word(part, [&](u32, size_t word, u64 mask) { return (*next->second)[word] & mask; })) return true;
    at = part.end;
  }
  return false;
}

void Footprint::list(Range range, std::vector<Range>& parts) const {
  if (range.begin == range.end || !overlaps(range)) return;
  if (u64 middle = range.begin + (range.end - range.begin) / 2; middle != range.begin) {
    list({range.begin, middle}, parts);
    list({middle, range.end}, parts);
  } else if (!parts.empty() && parts.back().end == range.begin) {
    parts.back().end = range.end;
  } else {
    parts.push_back(range);
  }
}

size_t Footprint::compact(bool coarsen) {
  size_t bytes = 0;
  for (auto& [page, bits] : pages_) {
    if (coarsen || std::ranges::all_of(*bits, [](u64 word) { return !~word; })) bits.reset();
    bytes += kBytesPerPage + (bits ? sizeof(Bits) : 0);
  }
  return bytes;
}

Summary& open_summary() {
  static Summary& open = immortal<Summary>();
  return open;
}

size_t seal_summary(size_t number) {
  sealed.resize(number);
  Summary& summary = sealed.emplace_back(std::exchange(open_summary(), {}));
  bool coarsen = bytes_in_use > kSummaryBudget;
  bytes_in_use += summary.written.compact(coarsen) + summary.ran.compact(coarsen);
  return summary.written.pages();
}

std::vector<u8> stretches_with(std::span<const Range> written, std::span<const Range> ran) {
  std::vector<u8> found;
  for (const Summary& summary : sealed) {
    found.push_back(std::ranges::any_of(written, [&](Range range) { return summary.written.overlaps(range); }) ||
                    std::ranges::any_of(ran, [&](Range range) { return summary.ran.overlaps(range); }));
  }
  return found;
}

std::vector<Range> ran_within(std::span<const Range> ranges) {
  Footprint all;
  for (const Summary& summary : sealed) all.add(summary.ran);
  std::vector<Range> parts;
  for (Range range : ranges) all.list(range, parts);
  return parts;
}

}  // namespace softticks
