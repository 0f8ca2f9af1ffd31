// softticks is a software stand-in for the one hardware counter that rr needs.
// docs/softticks.md has the design and the limits.
//
// "Guest" addresses are the program's own; "host" addresses are in the cache.
#pragma once

#include <dlfcn.h>
#include <sys/user.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <set>
#include <string>

// REAL names the libc function that hooks.cc hides.
#define REAL(name)                                                                  \
  ([] {                                                                             \
    static auto function = reinterpret_cast<decltype(&::name)>(dlsym(RTLD_NEXT, #name)); \
    return function;                                                                \
  }())

namespace softticks {

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using Regs = user_regs_struct;

constexpr u64 kPage = 4096;
constexpr u64 kRRPage = 0x70000000;  // rr keeps a `syscall` here in every tracee
constexpr u64 kSyscallLength = 2;
constexpr u8 kInt3 = 0xcc;

constexpr u64 page_of(u64 address) { return address & -kPage; }

struct Range {
  u64 begin = 0;
  u64 end = 0;

  bool contains(u64 address) const { return begin <= address && address < end; }
  bool overlaps(Range other) const { return begin < other.end && other.begin < end; }
  bool operator==(const Range&) const = default;
};

[[noreturn]] inline void die(const char* what) {
  fprintf(stderr, "softticks: %s: %s\n", what, strerror(errno));
  abort();
}

// rr closes descriptors while the process exits, so globals must outlive it.
template <class T>
T& immortal() {
  return *new T;
}

// rrscope stores a recording's warnings with its trace.
inline void warn_once(const std::string& sentence) {
  static auto& said = immortal<std::set<std::string>>();
  if (said.insert(sentence).second) fprintf(stderr, "softticks: warning: %s\n", sentence.c_str());
}

}  // namespace softticks
