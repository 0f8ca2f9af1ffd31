#include "cache.h"

#include <fcntl.h>
#include <emmintrin.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "log.h"
#include "summary.h"
#include "tracee.h"

namespace softticks {
namespace {

constexpr Range kStepArea{offsetof(Region, step_code), offsetof(Region, step_code) + sizeof(Region::step_code)};
constexpr u32 kStepperId = 2 * kStyles;
constexpr u64 kLogTop = offsetof(Region, log) + sizeof(Region::log);
constexpr u64 kLogFloor = offsetof(Region, log) + 2 * kPage;  // leaves room for a program's stack

u8* map_file(int fd) {
  void* memory = MAP_FAILED;
  if (ftruncate(fd, file_size()) == 0) memory = mmap(nullptr, file_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (memory == MAP_FAILED) die("cannot create the code cache");
  return static_cast<u8*>(memory);
}

u64 inode_of(int fd) {
  struct stat status;
  if (fstat(fd, &status)) die("cannot identify the code cache");
  return status.st_ino;
}

bool is_canonical(u64 address) { return static_cast<u64>(static_cast<int64_t>(address << 16) >> 16) == address; }

void restore_registers(Regs& regs, const Region& region, u16 saved) {
  if (saved & bit(RAX)) regs.rax = region.saved[RAX];
  if (saved & bit(RCX)) regs.rcx = region.saved[RCX];
  if (saved & bit(RDX)) regs.rdx = region.saved[RDX];
  if (saved & bit(RBX)) regs.rbx = region.saved[RBX];
  if (saved & bit(RSP)) regs.rsp = region.saved[RSP];
  if (saved & bit(RSI)) regs.rsi = region.saved[RSI];
  if (saved & bit(RDI)) regs.rdi = region.saved[RDI];
  if (saved & bit(R11)) regs.r11 = region.saved[R11];
}

}  // namespace

Cache::Cache(int fd, u64 address)
    : fd_(fd),
      address_(address),
      base_(address + region_offset()),
      inode_(inode_of(fd)),
      memory_(map_file(fd)),
      region_(*reinterpret_cast<Region*>(reinterpret_cast<u64>(memory_) + region_offset())),
      stepper_(region_, base_, kStepArea, nullptr, kStepperId) {
  region_.log_at = base_ + kLogTop;
  choose(false);
}

// A checkpoint may still map the file, so its pages are given back explicitly.
Cache::~Cache() {
  collect_marks();
  madvise(memory_, file_size(), MADV_REMOVE);
  munmap(memory_, file_size());
  REAL(close)(fd_);
}

void Cache::note_write(Range range) {
  for (auto& translation : translations_) {
    if (translation) translation->note_write(range);
  }
}

// ---- Following orders --------------------------------------------------------

void Cache::choose(bool under_orders) {
  u64 version = under_orders ? the_log().orders_version() : 0;
  if (code_ && version == armed_for_) return;
  armed_for_ = version;
  static const Orders& none = immortal<Orders>();
  const Orders& orders = under_orders ? the_log().orders() : none;
  auto style = static_cast<u32>(orders.style);
  if (!translations_[style]) translations_[style] = std::make_unique<Translation>(region_, base_, orders.style, 2 * style);
  code_ = translations_[style].get();
  if (!has_timeline) return;
  code_->set_scope(orders.scope);
  code_->set_sites(orders.sites);
  stepper_.style = orders.style;
  stepper_.sites = code_->main.sites;
  if (under_orders) arm(orders);
}

void Cache::arm(const Orders& orders) {
  region_.log_floor = base_ + (orders.stop_at_first ? kLogTop : kLogFloor);
  region_.sampled = the_log().sampled() ?: base_ + offsetof(Region, sampled);
  if (is_about_sharing(orders.style)) return arm_sharing(orders.style);
  if (!code_->main.cold) return;
  if (std::exchange(tables_in_use_, true)) memset(region_.tables, 0, sizeof region_.tables);
  for (Range range : orders.ranges) {
    fill_table(kLeaveTable, range);
    // An access that starts just before the range reaches into it.
    for (size_t table = 0; table < kLeaveTable; table++) fill_table(table, {range.begin - (1 << table) + 1, range.end});
  }
}

void Cache::fill_table(size_t table, Range range) {
  u64 size = std::min<u64>(range.end - range.begin, kTableSize);
  u64 first = range.begin % kTableSize, before_wrap = std::min(size, kTableSize - first);
  memset(region_.tables[table] + first, 1, before_wrap);
  memset(region_.tables[table], 1, size - before_wrap);
}

void Cache::drain_log() {
  const u64* end = region_.log + (region_.log_at - base_ - offsetof(Region, log)) / 8;
  Log& log = the_log();
  for (const u64* record = std::end(region_.log); record > end;) {
    u32 number = record[-2];
    const Probe& probe = translator_numbered(number >> Probe::kNumberBits).probes[number % (1 << Probe::kNumberBits)];
    log.add(probe, first_clock_ + (record[-1] - first_cursor_) - probe.prepaid, record[-2] >> 56, record - 2);
    record -= 2 + probe.values;
  }
  region_.log_at = base_ + kLogTop;
}

u64 Cache::probe_exit(u64 host) const {
  if (!has_timeline || !contains(host)) return 0;
  const Translator& translator = translator_of(host);
  return translator.point_at(host - base_).flags & Point::kInProbe ? base_ + translator.probe_at(host - base_).unreadable : 0;
}

void Cache::collect_marks() {
  auto& marking = translations_[static_cast<size_t>(Style::Marking)];
  if (!marking) return;
  marking->collect_blocks();
  collect_shadow();
}

// A page that stays costs a scan in each stretch, and one that goes costs a fault if it is written again.
void Cache::collect_shadow() {
  constexpr size_t spare_pages = 1024;
  size_t written = 0, idle = 0;
  for (off_t at = 0; (at = lseek(fd_, at, SEEK_DATA)) >= 0 && static_cast<u64>(at) < kShadowSize;) {
    for (off_t end = std::min<u64>(lseek(fd_, at, SEEK_HOLE), kShadowSize); at < end; at += kPage) {
      if (open_summary().written.add_shadow_page(at, memory_ + at)) {
        memset(memory_ + at, 0, kPage);
        written++;
      } else {
        idle++;
      }
    }
  }
  if (idle > written + spare_pages) fallocate(fd_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, kShadowSize);
}

// ---- One instruction at a time -----------------------------------------------

u64 Cache::host_address_for_step(const Instruction& in) {
  if (stepper_.style == Style::Marking) open_summary().ran.add({in.address, in.next()});
  stepper_.clear();
  if (stepper_.block({&in, 1}, false)) stepper_.stop(in.next());
  for (auto [site, guest] : stepper_.exits) {
    stepper_.aim(site, stepper_.here());
    stepper_.stop(guest);
  }
  return base_ + kStepArea.begin;
}

u64 Cache::host_address_for_probes(const Instruction& in) {
  if (stepper_.style == Style::Marking) open_summary().ran.add({in.address, in.next()});
  stepper_.clear();
  stepper_.probes_only(in);
  bool any = stepper_.here() > kStepArea.begin;
  stepper_.stop(in.address);
  return any ? base_ + kStepArea.begin : 0;
}

u64 Cache::host_address_for_stop(u64 guest) {
  stepper_.clear();
  stepper_.stop(guest);
  return base_ + kStepArea.begin;
}

// ---- Entering and leaving ----------------------------------------------------

void Cache::enter(Regs& regs, u64 host, u64 budget, u64 clock) {
  first_cursor_ = base_ + sizeof(Region) - std::min<u64>(budget, kWindow);
  first_clock_ = clock;
  region_.owner = (region_.owner + 1) % (kTableSize << 8);  // it must stay below the bits that tell lines apart
  region_.saved[R11] = regs.r11;
  regs.r11 = first_cursor_;
  regs.rip = host;
  guest_gs_ = regs.gs_base;
  if (stepper_.style == Style::Marking) regs.gs_base = address_ + kShadowSkew;
  if (code_->main.cold) regs.gs_base = base_ + offsetof(Region, tables);
}

const Translator& Cache::translator_of(u64 host) const {
  for (auto& translation : translations_) {
    if (translation && translation->main.holds(host - base_)) return translation->main;
    if (translation && translation->cold.holds(host - base_)) return translation->cold;
  }
  return stepper_;
}

const Translator& Cache::translator_numbered(u32 id) const {
  if (id == kStepperId) return stepper_;
  return id % 2 ? translations_[id / 2]->cold : translations_[id / 2]->main;
}

Cache::Departure Cache::leave(pid_t tid, Regs& regs) {
  bool calling = !contains(regs.rip);
  u64 host = regs.rip;
  if (calling) memcpy(&host, memory_ + (regs.rsp - address_), sizeof host);
  const Translator& translator = translator_of(host);
  const Point& point = translator.point_at(host - base_);
  u64 cursor = point.flags & Point::kCursorSaved ? region_.cursor : regs.r11;
  u64 branches = cursor - first_cursor_ - (point.flags & Point::kPrepaid ? 1 : 0);
  Departure departure{count_ticks(branches), branches, point.flags};

  if (!calling) regs.rip = point.flags & Point::kTargetInRdx ? regs.rdx : point.guest;
  regs.gs_base = guest_gs_;
  if (point.flags & Point::kAfterSyscall) regs.rcx = point.guest;
  if (point.flags & Point::kInProbe) regs.eflags = region_.flags;
  restore_registers(regs, region_, point.saved);

  // A branch to a non-canonical address faults at the branch, not after it.
  if ((point.flags & Point::kTargetInRdx) && !is_canonical(regs.rip)) {
    regs.rip = translator.points[region_.site >> 2].guest;
    if ((region_.site & 3) == kCallSite) regs.rsp += 8;
    if ((region_.site & 3) == kReturnSite) regs.rsp -= 8;
    departure.branches -= has_timeline;
    departure.undone = true;
  }
  if (std::exchange(region_.ran_x87, 0)) correct_x87_address(tid);
  if (has_timeline) drain_log();
  return departure;
}

u64 Cache::count_ticks(u64 branches) const {
  if (!has_timeline) return branches;
  const u8* at = region_.window + (first_cursor_ - base_ - offsetof(Region, window));
  __m128i sums = _mm_setzero_si128();
  for (; branches >= 16; branches -= 16, at += 16) {
    sums = _mm_add_epi64(sums, _mm_sad_epu8(_mm_loadu_si128(reinterpret_cast<const __m128i*>(at)), _mm_setzero_si128()));
  }
  return sums[0] + sums[1] + std::count(at, at + branches, 1);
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
