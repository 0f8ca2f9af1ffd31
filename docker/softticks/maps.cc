#include "maps.h"

#include <algorithm>
#include <fstream>
#include <string>

#include "region.h"

namespace softticks {
namespace {

std::ifstream open_proc(pid_t tid, const char* name) {
  return std::ifstream("/proc/" + std::to_string(tid) + "/" + name);
}

}  // namespace

Maps Maps::read(pid_t tid) {
  static u64 readings = 0;
  Maps maps;
  maps.id = ++readings;
  std::ifstream file = open_proc(tid, "maps");
  for (std::string line; std::getline(file, line);) {
    std::string_view mode = std::string_view(line).substr(line.find(' ') + 1, 4);
    if (mode[2] != 'x') continue;
    Text text;
    unsigned major = 0, minor = 0;
    sscanf(line.c_str(), "%lx-%lx %*s %lx %x:%x %lu", &text.range.begin, &text.range.end, &text.origin.offset, &major,
           &minor, &text.origin.inode);
    text.origin.device = u64{major} << 32 | minor;
    text.fluid = mode != "r-xp";
    if (text.range.end - text.range.begin == mapped_size() && line.ends_with(" /memfd: (deleted)")) {
      maps.cache = text.range;
      maps.cache_inode = text.origin.inode;
    } else if (mode[0] == 'r') {
      maps.text.push_back(text);
    }
  }
  return maps;
}

const Text* Maps::text_at(u64 address) const {
  auto it = std::ranges::upper_bound(text, address, {}, [](const Text& t) { return t.range.end; });
  return it != text.end() && it->range.contains(address) ? &*it : nullptr;
}

Origin Maps::origin_of(u64 page) const {
  const Text* t = text_at(page);
  if (!t) return {};
  return {t->origin.device, t->origin.inode, t->origin.offset + (page - t->range.begin)};
}

void Maps::mark_new_since(const Maps& before) {
  if (!before.id) return;
  for (Text& t : text) {
    const Text* old = before.text_at(t.range.begin);
    t.is_new = !old || old->range != t.range || old->origin != t.origin;
  }
}

pid_t thread_group_of(pid_t tid) {
  std::ifstream file = open_proc(tid, "status");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("Tgid:")) return atoi(line.c_str() + 5);
  }
  return tid;
}

}  // namespace softticks
