// What the service has asked softticks to do in the next run. docs/timeline.md has the design.
#pragma once

#include <compare>
#include <map>
#include <vector>

#include "common.h"

namespace softticks {

// Instant names one instruction of an address space's life. The clock counts the
// branches that can lead backwards, so between two of them the pc only rises.
struct Instant {
  u64 clock = 0;
  u64 pc = 0;
  auto operator<=>(const Instant&) const = default;
};

// Style is what translated code notes beside running the program.
enum class Style : u8 {
  Plain,
  Marking,   // the bytes written and the blocks run, for a summary
  Writes,    // the writes to some ranges
  Accesses,  // and the reads
  Leaves,    // the returns and jumps that give up a stack slot in some ranges
  Steps,     // every instruction and every write
  Touches,   // enough accesses to tell who has read and who has written each line of memory
  Shared,    // the accesses to the lines that were named by `share`, and perhaps others
};
constexpr size_t kStyles = 8;

constexpr bool is_about_sharing(Style style) { return style == Style::Touches || style == Style::Shared; }

// Scope is whose accesses those two styles note.
struct Scope {
  bool goroutines = false;     // they, and not threads, are the owners of memory
  std::vector<Range> ignored;  // code, in order
  bool operator==(const Scope&) const = default;
};

void share(Range range);

// Site is an instruction whose hits are logged. Its program is in gdb's agent
// bytecode, and leaves `values` words on its stack for the record.
struct Site {
  u32 id = 0;
  u32 values = 0;
  std::vector<u8> program;
  bool operator==(const Site&) const = default;
};
using Sites = std::multimap<u64, Site>;

struct Orders {
  Style style = Style::Plain;
  bool stop_at_first = false;  // record
  bool at_event = false;       // stop when rr next resumes the program, not at once
  bool every_leave = false;    // that the tables let through, for sites that expect a return
  bool introduce = false;      // stop when a thread first runs, so that the service learns its id
  bool counting = false;       // hits with no values may be given as a count
  Instant after;               // records up to here are left out
  Instant until;
  u64 deadline = 0;  // on the monotonic clock, in nanoseconds
  std::vector<Range> ranges;
  Sites sites;
  Scope scope;
};

// Why softticks made rr stop.
enum class Ring : u8 { None, Arrived, Found, Full, Late, Stranger };

// The service sets a hardware breakpoint at this address for as long as its orders
// apply. softticks keeps it from the processor, and fakes a hit to stop rr anywhere.
constexpr u64 kDoorbell = kRRPage + 0xf80;

}  // namespace softticks
