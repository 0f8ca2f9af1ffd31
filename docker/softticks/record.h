// What probes write, and what the service gets.
#pragma once

#include "instruction.h"
#include "orders.h"

namespace softticks {

// A record reaches the service as its clock, its pc, a tag and its values.
struct Record {
  enum Kind : u8 {
    Hit,     // what the site's program left
    Write,   // the address, the size, and the sample before and after
    Read,    // the same. In the styles about sharing both have r14 for each sample, and Traits for a site.
    Leave,   // the stack slot, and rax
    Step,    // the general registers, the flags and the base of fs
    Kernel,  // as Write, and then the instant before the event
    Mapped,  // the same, for memory that was replaced
    Hits,    // how many hits of one site came in a row. Its instant is that of the last.
  };
  enum Traits : u8 { kLocked = 1, kReads = 2 };
  static constexpr size_t kTag = 2, kHead = 3;
  static constexpr size_t kBefore = kHead + 2, kAfter = kHead + 3;

  static u64 tag(Kind kind, bool unreadable, u64 values, u64 site, u64 tid) {
    return kind | unreadable << 3 | values << 4 | site << 12 | tid << 32;
  }
  static Kind kind_of(u64 tag) { return static_cast<Kind>(tag & 7); }
};

// Probe describes one piece of translated code that makes records.
struct Probe {
  static constexpr int kNumberBits = 26;  // above them is the number of its translator

  Record::Kind kind;
  u64 guest;
  u32 values;
  u32 site = 0;
  Access access = {};
  bool prepaid = false;
  u32 begin = 0;       // of its code
  u32 unreadable = 0;  // where its code goes on after a fault
};

}  // namespace softticks
