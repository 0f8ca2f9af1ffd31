// Turns what probes wrote into the records that the service asked for.
#pragma once

#include <span>
#include <vector>

#include "clock.h"
#include "record.h"

namespace softticks {

class Log {
 public:
  const Orders& orders() const { return orders_; }
  u64 orders_version() const { return version_; }
  void follow(Orders orders);

  // Ends the orders, and returns the records that they gave.
  std::span<const u64> hand_in();
  Ring rang = Ring::None;
  Instant rang_at;
  pid_t rang_in = 0;

  // The address of the word that access records copy, or 0.
  u64 sampled() const;

  // A thread under orders starts to run from `rest`.
  void begin(pid_t tid, const Regs& regs, const Rest& rest);

  // `values` points just above the first; the others lie below it.
  void add(const Probe& probe, u64 clock, bool unreadable, const u64* values);

  // The thread stands at `now`, so the instruction there has not run, or has run in part.
  void settle(Instant now, const Regs& regs);

  // Reports why a thread in the middle of a probe should stop there, if it should.
  Ring wants_stop();
  Ring due(Instant now, bool resuming) const;
  void ring(Ring why, Instant now);

  // rr is about to write to a process through this descriptor, or to replace its memory.
  void note_kernel_write(int memory_fd, Range range);
  void note_mapping(pid_t tid, Range range);

 private:
  // Effect is a record that counts only once its instruction has run.
  struct Effect {
    Record::Kind kind;
    Range range;
    u64 value;      // the sample, rax or r14
    u8 traits = 0;
    int step = 0;   // for a repeated instruction: the bytes that each turn moves on
  };
  struct Outside {
    Record::Kind kind;
    Range range;
    Rest process;
    u64 sample;
    std::vector<u8> scratch;  // what was there, if it is where rr borrows room from the stack
  };

  void add_access(const Probe& probe, const u64* values, u64 sample);
  bool was_borrowed(const Outside& write) const;
  void move_to(Instant at);
  void join_counts();
  void complete();
  bool wanted(Range range) const;
  bool summarize(Range range);
  void resolve(u64 sample);
  u64 sample_now() const;
  void head(Instant at, Record::Kind kind, u64 values, u64 site = 0, bool unreadable = false);

  Orders orders_;
  u64 version_ = 0;
  std::vector<u64> out_;
  pid_t tid_ = 0;
  u64 fs_base_ = 0;

  Instant first_;        // where the orders began
  Instant at_;           // of the latest record
  size_t at_begin_ = 0;  // where the records of that instant begin
  size_t step_at_ = -1;  // and its Step
  Instant hits_seen_;    // its hits must not be logged again
  size_t count_end_ = 0;  // where the latest Hits of an earlier instant ends
  std::vector<Effect> effects_;
  std::vector<size_t> unresolved_;  // records that lack the sample after them
  std::vector<Outside> outside_;
};

Log& the_log();

u64 monotonic_now();

}  // namespace softticks
