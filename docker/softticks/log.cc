#include "log.h"

#include <time.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "doorbell.h"
#include "summary.h"
#include "tracee.h"

namespace softticks {
namespace {

constexpr size_t kBatchWords = 1 << 17;
constexpr u64 kBorrowedStack = 1 << 14;

}  // namespace

Log& the_log() {
  static Log& log = immortal<Log>();
  return log;
}

u64 monotonic_now() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000ULL + now.tv_nsec;
}

void Log::follow(Orders orders) {
  u64 version = version_ + 1;
  std::vector<u64> room = std::move(out_);
  *this = {};
  out_ = std::move(room);
  out_.clear();
  orders_ = std::move(orders);
  version_ = version;
}

std::span<const u64> Log::hand_in() {
  orders_.style = Style::Plain;  // what rr does from now on is not the program's doing
  orders_.ranges.clear();
  version_++;
  return out_;
}

// The word must not reach into a page that the value itself is not in.
u64 Log::sampled() const {
  if (orders_.ranges.empty() || orders_.style == Style::Leaves) return 0;
  Range first = orders_.ranges.front();
  return std::min(first.begin, page_of(first.end - 1) + kPage - 8);
}

u64 Log::sample_now() const {
  u64 sample = 0;
  if (sampled()) tracee::peek(tid_, sampled(), &sample, sizeof sample);
  return sample;
}

void Log::head(Instant at, Record::Kind kind, u64 values, u64 site, bool unreadable) {
  out_.push_back(at.clock);
  out_.push_back(at.pc);
  out_.push_back(Record::tag(kind, unreadable, values, site, tid_));
}

// ---- What the program does -------------------------------------------------

void Log::add(const Probe& probe, u64 clock, bool unreadable, const u64* values) {
  Instant at{clock, probe.guest};
  if (at <= orders_.after || (probe.kind == Record::Hit && at == hits_seen_)) return;
  if (at != at_) move_to(at);
  if (orders_.counting && probe.kind == Record::Hit && !probe.values && !unreadable) {
    head(at, Record::Hits, 1, probe.site);
    out_.push_back(1);
  } else if (probe.kind == Record::Hit || probe.kind == Record::Step) {
    bool step = probe.kind == Record::Step;
    if (step && step_at_ != -1ULL) return;  // a repeated instruction goes on
    if (step) step_at_ = out_.size();
    head(at, probe.kind, probe.values + step, probe.site, unreadable);
    for (u32 i = 0; i < probe.values; i++) out_.push_back(*--values);
    if (step) out_.push_back(fs_base_);
  } else if (probe.kind == Record::Leave) {
    effects_.push_back({Record::Leave, {values[-1], values[-1] + 1}, values[-2]});
  } else {
    add_access(probe, values, unreadable ? 0 : values[-4]);
    if (orders_.style == Style::Touches) complete();  // the table already has it, so it cannot be taken back
  }
}

void Log::add_access(const Probe& probe, const u64* values, u64 sample) {
  const Access& access = probe.access;
  u64 address = values[-1] + (access.thread_local_base ? fs_base_ : 0);
  u8 traits = access.locked * Record::kLocked | access.reads * Record::kReads;
  resolve(sample);
  if (access.repeated) {
    constexpr u64 direction_flag = 1 << 10;
    bool down = values[-3] & direction_flag;
    u64 size = values[-2] * access.size;
    if (down) address += access.size - size;
    if (size) effects_.push_back({probe.kind, {address, address + size}, sample, traits, down ? -access.size : access.size});
  } else if (access.mask) {
    u64 mask = values[-2] & ~0ULL >> (64 - access.size / access.element);
    while (mask) {
      u64 first = std::countr_zero(mask), count = std::countr_one(mask >> first);
      effects_.push_back({probe.kind, {address + first * access.element, address + (first + count) * access.element}, sample, traits});
      mask &= mask + (1ULL << first);
    }
  } else {
    effects_.push_back({probe.kind, {address, address + access.size}, sample, traits});
  }
}

void Log::move_to(Instant at) {
  if (!effects_.empty()) complete();
  if (orders_.counting) join_counts();
  at_ = at;
  at_begin_ = out_.size();
  step_at_ = -1;
}

// A hit joins the count before it only once its instant is past, since until then a stop can take it back.
void Log::join_counts() {
  constexpr size_t size = Record::kHead + 1;
  u64* latest = out_.data() + at_begin_;
  if (out_.size() != at_begin_ + size || Record::kind_of(latest[Record::kTag]) != Record::Hits) return;
  if (count_end_ && count_end_ == at_begin_ && (latest - size)[Record::kTag] == latest[Record::kTag]) {
    latest[Record::kHead] += latest[-1];
    std::copy_n(latest, size, latest - size);
    out_.resize(at_begin_);
  }
  count_end_ = out_.size();
}

bool Log::wanted(Range range) const {
  return orders_.style == Style::Steps || std::ranges::any_of(orders_.ranges, [&](Range r) { return r.overlaps(range); });
}

bool Log::summarize(Range range) {
  if (orders_.style == Style::Marking) open_summary().written.add(range);
  return orders_.style == Style::Marking;
}

void Log::complete() {
  for (const Effect& effect : effects_) {
    if (effect.kind == Record::Leave) {
      if (!orders_.every_leave && !wanted(effect.range)) continue;
      head(at_, Record::Leave, 2);
      out_.insert(out_.end(), {effect.range.begin, effect.value});
    } else if (is_about_sharing(orders_.style) || (!summarize(effect.range) && wanted(effect.range))) {
      if (sampled()) unresolved_.push_back(out_.size());
      head(at_, effect.kind, 4, effect.traits);
      out_.insert(out_.end(), {effect.range.begin, effect.range.end - effect.range.begin, effect.value, effect.value});
    }
  }
  effects_.clear();
}

void Log::resolve(u64 sample) {
  for (size_t record : unresolved_) out_[record + Record::kAfter] = sample;
  unresolved_.clear();
}

void Log::settle(Instant now, const Regs& regs) {
  if (now == at_) {
    hits_seen_ = now;
    for (Effect& effect : effects_) {
      u64 left = effect.step ? regs.rcx * std::abs(effect.step) : -1;
      left = std::min(left, effect.range.end - effect.range.begin);
      effect.step < 0 ? effect.range.begin += left : effect.range.end -= left;
    }
    std::erase_if(effects_, [](const Effect& effect) { return effect.range.begin == effect.range.end; });
  }
  complete();
  if (!unresolved_.empty()) resolve(sample_now());
}

// ---- What rr does in the kernel's stead --------------------------------------

void Log::note_kernel_write(int memory_fd, Range range) {
  if (summarize(range) || orders_.style == Style::Leaves || !wanted(range)) return;
  Outside write{Record::Kernel, range, {}, 0, {}};
  if (pread(memory_fd, &write.process, sizeof(Rest), Rest::kAddress) != sizeof(Rest)) return;
  if (sampled() && pread(memory_fd, &write.sample, 8, sampled()) != 8) write.sample = 0;
  if (range.end <= write.process.sp && write.process.sp - range.begin <= kBorrowedStack) {
    auto same = [&](const Outside& earlier) { return earlier.range == range && earlier.process == write.process; };
    if (std::ranges::any_of(outside_, same)) return;
    write.scratch.resize(range.end - range.begin);
    if (pread(memory_fd, write.scratch.data(), write.scratch.size(), range.begin) < 0) write.scratch.clear();
  }
  outside_.push_back(write);
}

// rr passes the arguments of its own system calls below the stack pointer, and puts back what was there.
bool Log::was_borrowed(const Outside& write) const {
  std::vector<u8> now(write.scratch.size());
  return !now.empty() && tracee::peek(tid_, write.range.begin, now.data(), now.size()) && now == write.scratch;
}

void Log::note_mapping(pid_t tid, Range range) {
  if (summarize(range) || orders_.style == Style::Leaves || !wanted(range)) return;
  Outside write{Record::Mapped, range, Rest::read(tid), 0, {}};
  if (sampled()) tracee::peek(tid, sampled(), &write.sample, 8);
  outside_.push_back(write);
}

// Of all the processes that rr wrote to, this one is known by where it rested.
void Log::begin(pid_t tid, const Regs& regs, const Rest& rest) {
  if (!tid_) first_ = {rest.clock_for(regs), regs.rip};
  tid_ = tid;
  fs_base_ = regs.fs_base;
  for (const Outside& write : outside_) {
    if (write.process != rest || was_borrowed(write)) continue;
    head({rest.clock_for(regs), regs.rip}, write.kind, 6);
    out_.insert(out_.end(), {write.range.begin, write.range.end - write.range.begin, write.sample, sample_now(), rest.at.clock, rest.at.pc});
    at_begin_ = out_.size();
  }
  outside_.clear();
}

// ---- Stopping --------------------------------------------------------------

Ring Log::wants_stop() {
  if (orders_.stop_at_first) complete();
  return out_.empty() ? Ring::None : orders_.stop_at_first ? Ring::Found : out_.size() >= kBatchWords ? Ring::Full : Ring::None;
}

Ring Log::due(Instant now, bool resuming) const {
  if (now >= orders_.until) return Ring::Arrived;
  if (out_.size() >= kBatchWords || (orders_.stop_at_first && !out_.empty())) return Ring::Full;
  if (orders_.introduce && !doorbell::is_introduced(tid_)) return Ring::Stranger;
  bool may_be_late = orders_.deadline && now > first_ && (resuming || !orders_.at_event);
  return may_be_late && monotonic_now() >= orders_.deadline ? Ring::Late : Ring::None;
}

// The next run logs this instant afresh, unless it is the one that was searched for.
void Log::ring(Ring why, Instant now) {
  if (why != Ring::Found && now == at_) out_.resize(at_begin_);
  rang = why;
  rang_at = now;
  rang_in = tid_;
  doorbell::introduce(tid_);
}

}  // namespace softticks
