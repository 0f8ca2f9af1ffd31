#include "process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <string>
#include <unordered_map>

#include "log.h"
#include "range_set.h"
#include "remote.h"

namespace softticks {
namespace {

// Just below position-independent executables is ordinary memory to every
// sanitizer, and no allocator asks for it.
constexpr u64 kFirstBase = 0x550010000000;
constexpr u64 kBaseStride = 1ULL << 33;
constexpr u64 kBases = 32;

// rr's checkpoints hold caches that no running process uses. One that comes back
// to a freed cache gets a new one.
constexpr size_t kIdleCaches = 6;

auto& processes = immortal<std::unordered_map<pid_t, std::weak_ptr<Process>>>();
auto& caches = immortal<std::vector<std::shared_ptr<Cache>>>();  // least recently used first
auto& cache_places = immortal<RangeSet>();
u64 maps_version = 1;
u64 evictions = 0;

std::shared_ptr<Cache> find_cache(u64 inode) {
  auto it = std::ranges::find(caches, inode, &Cache::inode);
  if (it == caches.end()) return nullptr;
  std::rotate(it, it + 1, caches.end());
  return caches.back();
}

void free_idle_caches() {
  auto is_idle = [](const std::shared_ptr<Cache>& cache) { return cache.use_count() == 1; };
  for (size_t idle = std::ranges::count_if(caches, is_idle); idle > kIdleCaches; idle--) {
    caches.erase(std::ranges::find_if(caches, is_idle));
  }
}

long map_cache(Remote& remote, u64 fd) {
  constexpr u64 rwx = PROT_READ | PROT_WRITE | PROT_EXEC;
  for (u64 i = 0; i < kBases; i++) {
    u64 base = kFirstBase + (evictions + i) % kBases * kBaseStride;
    long result = remote.call(SYS_mmap, {base, mapped_size(), rwx, MAP_SHARED | MAP_FIXED_NOREPLACE, fd});
    if (result != -EEXIST) return result;
  }
  // The program took the whole area, so the kernel finds room for an aligned base.
  const u64 padded = mapped_size() + alignof(Region);
  long room = remote.call(SYS_mmap, {0, padded, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS});
  if (room < 0) return room;
  remote.call(SYS_munmap, {static_cast<u64>(room), padded});
  u64 base = (room + alignof(Region) - 1) & -alignof(Region);
  return remote.call(SYS_mmap, {base, mapped_size(), rwx, MAP_SHARED | MAP_FIXED_NOREPLACE, fd});
}

// Returns null if the thread was killed.
std::shared_ptr<Cache> attach_cache(pid_t tid, Range freed_cache) {
  Remote remote(tid);
  if (freed_cache.end) remote.call(SYS_munmap, {freed_cache.begin, mapped_size()});
  constexpr u64 empty_string = kRRPage + kPage - 1;
  long fd = remote.call(SYS_memfd_create, {empty_string, MFD_CLOEXEC});
  long base = fd < 0 ? fd : map_cache(remote, fd);
  int own_fd = open(("/proc/" + std::to_string(tid) + "/fd/" + std::to_string(fd)).c_str(), O_RDWR | O_CLOEXEC);
  int failure = base < 0 ? -base : errno;
  remote.call(SYS_madvise, {static_cast<u64>(base), mapped_size(), MADV_DONTDUMP});
  remote.call(SYS_close, {static_cast<u64>(fd)});
  if (remote.killed()) {
    if (own_fd >= 0) REAL(close)(own_fd);
    return nullptr;
  }
  if (base < 0 || own_fd < 0) {
    errno = failure;
    die("cannot map the code cache into the program");
  }
  cache_places.add({static_cast<u64>(base), base + mapped_size()});
  free_idle_caches();
  return caches.emplace_back(std::make_shared<Cache>(own_fd, base));
}

// The process gets another cache, elsewhere, when it next runs.
void evict_cache(pid_t tid, Range wanted) {
  Range cache = Maps::read(tid).cache;
  if (!cache.overlaps(wanted)) return;
  Remote(tid).call(SYS_munmap, {cache.begin, mapped_size()});
  evictions++;
  maps_version++;
}

Range range_of(u64 begin, u64 size) { return {begin, begin + std::min(size, ~begin)}; }

Range whole_pages(Range range) { return {page_of(range.begin), page_of(range.end - 1) + kPage}; }

void note_remap(pid_t tid, Range range, bool imminent) {
  if (!range.begin) return;
  if (imminent && cache_places.overlaps(range)) evict_cache(tid, range);
  if (!holds_code(range)) return;
  maps_version++;
  for (auto& cache : caches) cache->note_write(range);
}

// rr replays each mapping at its recorded address.
void note_fresh_memory(pid_t tid, u64 number, const Regs& regs) {
  constexpr u64 dont_need_locked = 24;
  bool discards = regs.rdx == MADV_DONTNEED || regs.rdx == MADV_REMOVE || regs.rdx == dont_need_locked;
  Range fresh;
  if ((number == SYS_mmap && regs.rdi) || (number == SYS_madvise && discards)) fresh = range_of(regs.rdi, regs.rsi);
  if (number == SYS_mremap && (regs.r10 & MREMAP_FIXED)) fresh = range_of(regs.r8, regs.rdx);
  if (number == SYS_mremap && !(regs.r10 & MREMAP_FIXED)) fresh = {whole_pages(range_of(regs.rdi, regs.rsi)).end, regs.rdi + regs.rdx};
  if (fresh.begin < fresh.end) the_log().note_mapping(tid, whole_pages(fresh));
}

}  // namespace

std::shared_ptr<Process> Process::of(pid_t tid) {
  pid_t id = thread_group_of(tid);
  std::shared_ptr<Process> process = processes[id].lock();
  if (!process) processes[id] = process = std::make_shared<Process>(id);
  return process;
}

Process::~Process() { processes.erase(id_); }

bool Process::prepare(pid_t tid) {
  if (maps_version_ == maps_version && cache) return true;
  Maps now = Maps::read(tid);
  now.mark_new_since(maps);
  maps = std::move(now);
  maps_version_ = maps_version;
  cache = find_cache(maps.cache_inode);
  if (cache || !maps.text_at(kRRPage)) return true;
  cache = attach_cache(tid, maps.cache);
  return cache != nullptr;
}

bool holds_code(Range range) {
  return std::ranges::any_of(processes, [&](const auto& entry) {
    return std::ranges::any_of(entry.second.lock()->maps.text, [&](const Text& t) { return t.range.overlaps(range); });
  });
}

void note_memory_write(Range range) {
  Translation::note_private_copy(whole_pages(range));
  for (auto& cache : caches) cache->note_write(range);
}

void collect_marks() {
  for (auto& cache : caches) cache->collect_marks();
}

void note_exec() { maps_version++; }

bool changes_memory(u64 number) {
  return number == SYS_mmap || number == SYS_munmap || number == SYS_mprotect || number == SYS_pkey_mprotect ||
         number == SYS_mremap || number == SYS_madvise || number == SYS_shmat || number == SYS_pwrite64;
}

void note_syscall(pid_t tid, u64 number, const Regs& regs, bool imminent) {
  Range range = range_of(regs.rdi, regs.rsi);
  bool executable = regs.rdx & PROT_EXEC;
  if (has_timeline) note_fresh_memory(tid, number, regs);
  switch (number) {
    case SYS_pwrite64:  // perhaps to /proc/self/mem
      if (Range written = range_of(regs.r10, regs.rdx); holds_code(written)) note_memory_write(written);
      return;
    case SYS_mprotect:
    case SYS_pkey_mprotect:  // the guest may have written there while it could
      if (executable) note_memory_write(range);
      [[fallthrough]];
    case SYS_mmap:
      if (executable) maps_version++;
      break;
    case SYS_mremap:
      range = range_of(regs.rdi, std::max(regs.rsi, regs.rdx));
      if (regs.r10 & MREMAP_FIXED) note_remap(tid, range_of(regs.r8, regs.rdx), imminent);
      break;
    case SYS_shmat:  // the size is not among the arguments
      range = range_of(regs.rsi, ~0ULL);
      break;
  }
  note_remap(tid, range, imminent);
}

}  // namespace softticks
