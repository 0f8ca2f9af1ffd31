#include "cache.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "range_set.h"
#include "tracee.h"

namespace softticks {
namespace {

// A trap to ask for more code costs as much as translating dozens of
// instructions, so each one also translates this many that may run next.
constexpr size_t kTranslateAhead = 300;
constexpr size_t kLongestRun = 2000;
constexpr size_t kRoomForOneTrap = 2 << 20;

// Where some process may have code that differs from the file it maps.
auto& private_copies = immortal<RangeSet>();

Region& map_region(int fd) {
  void* memory = MAP_FAILED;
  if (ftruncate(fd, sizeof(Region)) == 0) {
    memory = mmap(nullptr, sizeof(Region), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  }
  if (memory == MAP_FAILED) die("cannot create the code cache");
  return *static_cast<Region*>(memory);
}

u64 inode_of(int fd) {
  struct stat status;
  if (fstat(fd, &status)) die("cannot identify the code cache");
  return status.st_ino;
}

constexpr Range kStepArea{offsetof(Region, step_code), offsetof(Region, code)};
constexpr Range kMainArea{offsetof(Region, code), offsetof(Region, window)};

bool is_canonical(u64 address) { return static_cast<u64>(static_cast<int64_t>(address << 16) >> 16) == address; }

void restore_registers(Regs& regs, const Region& region, u16 saved) {
  if (saved >> RCX & 1) regs.rcx = region.saved[RCX];
  if (saved >> RDX & 1) regs.rdx = region.saved[RDX];
  if (saved >> RBX & 1) regs.rbx = region.saved[RBX];
  if (saved >> RSI & 1) regs.rsi = region.saved[RSI];
  if (saved >> RDI & 1) regs.rdi = region.saved[RDI];
  if (saved >> R11 & 1) regs.r11 = region.saved[R11];
}

}  // namespace

Cache::Cache(int fd, u64 base)
    : base_(base),
      inode_(inode_of(fd)),
      region_(map_region(fd)),
      main_(region_, base, kMainArea, Translator::Indirect::LookUp),
      stepper_(region_, base, kStepArea, Translator::Indirect::Trap) {
  REAL(close)(fd);
  reset();
}

// A checkpoint may still map the file, so its pages are given back explicitly.
Cache::~Cache() {
  madvise(&region_, sizeof(Region), MADV_REMOVE);
  munmap(&region_, sizeof(Region));
}

void Cache::reset() {
  pages_.clear();
  dirty_.clear();
  entries_ = {};
  links_.assign(1, {});  // index 0 ends a list
  main_.clear();
  std::ranges::fill(region_.buckets, base_ + main_.here());
  main_.lookup_miss();
}

// ---- Keeping up with memory ------------------------------------------------

void Cache::note_private_copy(Range range) { private_copies.add(range); }

void Cache::note_write(Range range) {
  u64 first = page_of(std::max(range.begin, kMaxInstruction) - kMaxInstruction);
  for (auto it = pages_.lower_bound(first); it != pages_.end() && it->first < range.end; ++it) {
    if (!it->second.dirty) dirty_.push_back(&it->second);
    it->second.dirty = true;
  }
}

void Cache::sync(pid_t tid, const Maps& maps, const std::vector<u64>& hardware_breakpoints) {
  tid_ = tid;
  if (hardware_breakpoints != hardware_breakpoints_) {
    for (u64 address : hardware_breakpoints_) note_write({address, address + 1});
    for (u64 address : hardware_breakpoints) note_write({address, address + 1});
    hardware_breakpoints_ = hardware_breakpoints;
  }
  if (maps.id != maps_.id) {
    maps_ = maps;
    for (auto& [base, page] : pages_) {
      if (!page.same_file(maps) || private_copies.overlaps(page.span())) refresh(page);
    }
  }
  for (Page* page : dirty_) {
    if (page->dirty) refresh(*page);
  }
  dirty_.clear();
}

void Cache::refresh(Page& page) {
  page.refresh(tid_, maps_);
  page.lay_traps(main_.points, hardware_breakpoints_);
}

Page* Cache::page_at(u64 guest) {
  if (!maps_.text_at(guest)) return nullptr;
  auto [it, added] = pages_.try_emplace(page_of(guest), page_of(guest), region_);
  if (added || it->second.fluid()) refresh(it->second);
  return &it->second;
}

bool Cache::has_int3_at(u64 guest) {
  Page* page = page_at(guest);
  return page && page->has_int3_at(guest);
}

// ---- Translating -----------------------------------------------------------

u64 Cache::host_address(u64 guest, bool indirect_target) {
  if (main_.room() < kRoomForOneTrap) reset();
  Page* page = page_at(guest);
  if (!page || !page->decode(guest).translatable) return 0;
  Entry& entry = entries_[guest];
  bool needs_landing = indirect_target && !entry.has_landing;
  if (needs_landing) {
    main_.landing(guest);
    entry.has_landing = true;
  }
  if (needs_landing || entry.state != Entry::Live) {
    size_t translated = translate_run(guest, needs_landing);
    for (size_t i = 0; i < main_.exits.size() && translated < kTranslateAhead; i++) {
      translated += translate_run(main_.exits[i].guest, false);
    }
    link_exits();
  }
  return base_ + entry.offset;
}

// Translates blocks in the guest's own order, across conditional branches and
// calls. `falling` tells that the code just emitted runs on into `guest`.
// Returns the number of instructions.
size_t Cache::translate_run(u64 guest, bool falling) {
  size_t count = 0;
  while (count < kLongestRun) {
    Entry& entry = entries_[guest];
    Page* page = entry.state == Entry::Live ? nullptr : page_at(guest);
    if (!page || !decode_block(*page, guest)) break;
    count += block_.size();

    go_live(entry);
    const Instruction& last = block_.back();
    u32 first_point = main_.points.size();
    falling = main_.block(block_, page->fluid());
    page->add({&entry, {guest, last.next()}, first_point, static_cast<u32>(main_.points.size())});
    page->lay_traps(main_.points, hardware_breakpoints_);

    guest = last.next();
    if (last.is_call() && !std::exchange(entries_[guest].has_landing, true)) {
      main_.landing(guest);
      falling = true;
    }
    if (!falling) break;
  }
  if (falling) main_.jump(guest);
  return count;
}

bool Cache::decode_block(Page& page, u64 guest) {
  block_.clear();
  while (block_.empty() || block_.back().kind == Instruction::Plain) {
    Instruction in = page.decode(guest);
    if (!in.translatable) break;
    block_.push_back(in);
    guest = in.next();
  }
  return !block_.empty();
}

// Points every branch to `entry` at the block about to be emitted.
void Cache::go_live(Entry& entry) {
  if (entry.state == Entry::Dead) {
    // Its predecessor may fall into the old block. Every block has room for a jump.
    reinterpret_cast<u8*>(&region_)[entry.offset] = 0xe9;
    link(entry, entry.offset + 1);
  }
  entry.state = Entry::Live;
  entry.offset = main_.here();
  for (u32 i = entry.last_link; i; i = links_[i].previous) main_.aim(links_[i].site, entry.offset);
}

void Cache::link(Entry& entry, u32 site) {
  links_.push_back({site, entry.last_link});
  entry.last_link = links_.size() - 1;
}

void Cache::link_exits() {
  for (auto [site, guest] : main_.exits) {
    Entry& entry = entries_[guest];
    if (entry.state == Entry::Unknown) {
      entry.state = Entry::Stub;
      entry.offset = main_.here();
      main_.stop(guest);
    }
    link(entry, site);
    main_.aim(site, entry.offset);
  }
  main_.exits.clear();
}

u64 Cache::host_address_for_step(const Instruction& in) {
  stepper_.clear();
  if (stepper_.block({&in, 1}, false)) stepper_.stop(in.next());
  for (auto [site, guest] : stepper_.exits) {
    stepper_.aim(site, stepper_.here());
    stepper_.stop(guest);
  }
  return base_ + kStepArea.begin;
}

// ---- Entering and leaving --------------------------------------------------

void Cache::enter(Regs& regs, u64 host, u64 budget) {
  first_cursor_ = base_ + sizeof(Region) - std::min<u64>(budget, kWindow);
  region_.saved[R11] = regs.r11;
  regs.r11 = first_cursor_;
  regs.rip = host;
}

const Translator& Cache::translator_of(u64 host) const { return kStepArea.contains(host - base_) ? stepper_ : main_; }

Cache::Departure Cache::leave(pid_t tid, Regs& regs) {
  const Translator& translator = translator_of(regs.rip);
  const Point& point = translator.point_at(regs.rip - base_);
  u64 cursor = point.flags & Point::kCursorSaved ? region_.cursor : regs.r11;
  Departure departure{cursor - first_cursor_ - (point.flags & Point::kPrepaid ? 1 : 0), point.flags};

  regs.rip = point.flags & Point::kTargetInRdx ? regs.rdx : point.guest;
  if (point.flags & Point::kAfterSyscall) regs.rcx = point.guest;
  restore_registers(regs, region_, point.saved);

  // A branch to a non-canonical address faults at the branch, not after it.
  if ((point.flags & Point::kTargetInRdx) && !is_canonical(regs.rip)) {
    regs.rip = translator.points[region_.site >> 2].guest;
    if ((region_.site & 3) == kCallSite) regs.rsp += 8;
    if ((region_.site & 3) == kReturnSite) regs.rsp -= 8;
    departure.undone = true;
  }
  if (std::exchange(region_.ran_x87, 0)) correct_x87_address(tid);
  return departure;
}

void Cache::correct_x87_address(pid_t tid) {
  user_fpregs_struct x87;
  if (tracee::request(PTRACE_GETFPREGS, tid, 0, reinterpret_cast<u64>(&x87)) || !contains(x87.rip)) return;
  x87.rip = translator_of(x87.rip).point_at(x87.rip - base_).guest;
  // The unit also keeps the ModRM byte, which translation may have changed.
  Instruction in = Instruction::fetch(tid, x87.rip);
  if (x87.fop && in.rip_relative) x87.fop = (x87.fop & 0xff00) | in.bytes[in.modrm_at];
  tracee::request(PTRACE_SETFPREGS, tid, 0, reinterpret_cast<u64>(&x87));
}

}  // namespace softticks
