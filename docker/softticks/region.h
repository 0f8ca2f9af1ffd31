// The memory that rr shares with a tracee, and how to read a thread's true state
// out of it.
#pragma once

#include <cstddef>

#include "common.h"

namespace softticks {

constexpr size_t kBuckets = 1 << 16;
constexpr size_t kWindow = 1 << 20;

// Region is mapped in rr and in every process that descends from one exec.
// rr runs one thread at a time, so they can all share the scratch words.
struct Region {
  // An indirect branch jumps through the bucket for its target's low 16 bits.
  u64 buckets[kBuckets];

  u64 saved[16];  // guest registers that translated code has borrowed
  u64 cursor;     // the tick cursor, while r11 holds the guest's value
  u64 site;       // the last indirect branch: its Point's index and a Site kind
  u64 ran_x87;

  alignas(kPage) u8 step_code[kPage];
  u8 code[96 << 20];

  // Ticks are counted by a cursor in r11 that moves through this window. A block
  // that ends in a conditional branch stores at the cursor and then advances it,
  // which leaves the flags alone. The file ends here, so the store that would
  // exceed the budget raises SIGBUS.
  u8 window[kWindow];
};

constexpr u64 kMappedSize = sizeof(Region) + kPage;
constexpr u64 kRegionAlignment = kBuckets * sizeof(u64);

enum Site : u32 { kCallSite, kJumpSite, kReturnSite };

// Point tells how to recover the guest's registers from those of a thread that
// stopped at `offset`, or anywhere before the next Point.
struct Point {
  enum Flag : u16 {
    kStart = 1,            // a breakpoint on `guest` goes here
    kPrepaid = 2,          // the cursor already counts the branch that ends the block
    kCursorSaved = 4,      // the cursor is in Region::cursor
    kTargetInRdx = 8,      // an indirect branch is done; its target stands for `guest`
    kHalfDone = 16,        // guest memory was read, but the instruction has yet to run
    kAfterSyscall = 32,    // rcx holds a host address
    kProbe = 64,           // the store at the cursor
  };

  u64 guest;
  u32 offset;  // in the Region
  u16 saved;   // a bit for each register whose guest value is in Region::saved
  u16 flags;
};

}  // namespace softticks
