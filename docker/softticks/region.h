// The memory that rr shares with a tracee, and how to read a thread's true state
// out of it.
#pragma once

#include <cstddef>

#include "common.h"
#include "orders.h"
#include "startup.h"

namespace softticks {

constexpr size_t kBuckets = 1 << 16;
constexpr size_t kWindow = 1 << 20;
constexpr size_t kLogWords = 1 << 15;
constexpr size_t kMostBlocks = 1 << 20;

// A watch table has a byte for each value of an address's low 16 bits. There is one
// for each size of access from 1 to 64 bytes, and one for the slots that frames leave.
constexpr size_t kTableSize = 1 << 16;
constexpr size_t kLeaveTable = 7;

// Book holds the code that was translated in one style.
struct alignas(kBuckets * sizeof(u64)) Book {
  // An indirect branch jumps through the bucket for its target's low 16 bits.
  u64 buckets[kBuckets];
  u8 code[96 << 20];
};

// Region is mapped in rr and in every process that descends from one exec.
// rr runs one thread at a time, so they can all share the scratch words.
// Without a timeline, the mapping begins at `plain`.
struct Region {
  Book styled[kStyles - 1];
  u8 tables[kLeaveTable + 1][kTableSize];
  u64 touched[2][kTableSize];  // for reads and for writes: the complement of a line and its owner, by the line's low bits
  u8 shared[1 << 24];          // a byte for each value of a line's low bits
  u8 ran[kMostBlocks];  // a byte for each block of the Marking style
  u64 log[kLogWords];   // filled downwards

  Book plain;

  u64 saved[16];  // guest registers that translated code has borrowed
  u64 cursor;     // the branch cursor, while r11 holds the guest's value
  u64 site;       // the last indirect branch: its Point's index and an Exit kind
  u64 ran_x87;
  u64 flags;      // the guest's, during a probe
  u64 log_at;     // the host address of the latest record
  u64 log_floor;  // a record below it makes the probe trap
  u64 sampled;    // the address of the word that each access record copies
  u64 owner;      // differs for each entry to the cache, and so between threads
  u64 line;       // these two are scratch for sharing.cc
  u64 entry;

  alignas(kPage) u8 step_code[16 * kPage];

  // Branches are counted by a cursor in r11 that moves through this window. A block
  // that ends in one stores at the cursor and then advances it, which leaves the
  // flags alone. The file ends here, so the store that would exceed the budget
  // raises SIGBUS. With a timeline the byte is 1 for a tick and 0 for a jump.
  alignas(Book) u8 window[kWindow];
};

// The shadow lies before the Region. The Marking style repeats each store there, at the
// low 32 bits of its address. The skew keeps the processor from mistaking one for the other.
constexpr u64 kShadowSize = (1ULL << 32) + alignof(Region);
constexpr u64 kShadowSkew = kPage / 2;
// This is added to the slot that a frame leaves. AMD's first-level cache holds only one of two lines whose addresses
// agree in their low 28 bits, so a round number would make every return evict the marks of the stack.
constexpr u32 kLeavePlane = 0x8005'5400;

// Where the Region lies in the mapping, modulo 2^64.
inline u64 region_offset() { return has_timeline ? kShadowSize : -offsetof(Region, plain); }
inline u64 file_size() { return region_offset() + sizeof(Region); }
inline u64 mapped_size() { return file_size() + kPage; }

enum IndirectKind : u32 { kCallSite, kJumpSite, kReturnSite };

// Point tells how to recover the guest's registers from those of a thread that
// stopped at `offset`, or anywhere before the next Point.
struct Point {
  enum Flag : u16 {
    kStart = 1,          // a breakpoint on `guest` goes here
    kPrepaid = 2,        // the cursor already counts the branch that ends the block
    kCursorSaved = 4,    // the cursor is in Region::cursor
    kTargetInRdx = 8,    // an indirect branch is done; its target stands for `guest`
    kHalfDone = 16,      // guest memory was read, but the instruction has yet to run
    kAfterSyscall = 32,  // rcx holds a host address
    kCounting = 64,      // the store at the cursor
    kInProbe = 128,      // the guest's flags are in Region::flags
    kInPlace = 256,      // a trap here asks for the instruction to be stepped at its real address
  };

  u64 guest;
  u32 offset;  // in the Region
  u16 saved;   // a bit for each register whose guest value is in Region::saved
  u16 flags;
};

}  // namespace softticks
