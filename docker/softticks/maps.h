// What /proc says about a process's memory.
#pragma once

#include <sys/types.h>

#include <vector>

#include "common.h"

namespace softticks {

// Origin names the file page behind a page of code. The inode is 0 if none is.
struct Origin {
  u64 device = 0;
  u64 inode = 0;
  u64 offset = 0;
  bool operator==(const Origin&) const = default;
};

// Text is a mapping that can be read and executed.
struct Text {
  Range range;
  Origin origin;
  bool fluid = false;   // writable or shared, so it can change without a system call
  bool is_new = false;  // mapped since the process's maps were last read
};

struct Maps {
  u64 id = 0;  // differs for every reading
  std::vector<Text> text;
  Range cache;  // where a code cache is mapped, if one is
  u64 cache_inode = 0;

  static Maps read(pid_t tid);

  const Text* text_at(u64 address) const;
  Origin origin_of(u64 page) const;
  void mark_new_since(const Maps& before);
};

pid_t thread_group_of(pid_t tid);

}  // namespace softticks
