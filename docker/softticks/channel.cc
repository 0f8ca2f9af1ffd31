// A request is a command, a count and that many words. A reply is a size and that many bytes.

#include "channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <span>
#include <utility>

#include "access.h"
#include "log.h"
#include "process.h"
#include "summary.h"

namespace softticks::channel {
namespace {

enum Command : u64 { kFollow = 1, kHandIn, kSeal, kStretches, kDecode, kRan };

class Request {
 public:
  explicit Request(std::span<const u64> words) : words_(words) {}

  u64 word() { return take(1)[0]; }
  Instant instant() { return {word(), word()}; }

  std::vector<Range> ranges() {
    std::vector<Range> list(word());
    for (Range& range : list) range = {word(), word()};
    return list;
  }

  std::vector<u8> bytes() {
    u64 size = word();
    auto* first = reinterpret_cast<const u8*>(take((size + 7) / 8).data());
    return {first, first + size};
  }

 private:
  std::span<const u64> take(size_t count) {
    if (count > words_.size()) die("a request from the service is cut short");
    return std::exchange(words_, words_.subspan(count)).first(count);
  }

  std::span<const u64> words_;
};

// Once the service has gone there is nobody to replay for.
template <class Transfer, class Byte>
void transfer(Transfer some, Byte* at, size_t size) {
  while (size) {
    ssize_t done = some(control_fd, at, size, MSG_NOSIGNAL);
    if (done == 0 || (done < 0 && errno != EINTR)) _exit(1);
    if (done > 0) at += done, size -= done;
  }
}

template <class First, class Second = u8>
void reply(std::span<const First> first, std::span<const Second> second = {}) {
  u64 size = first.size_bytes() + second.size_bytes();
  std::string head(reinterpret_cast<const char*>(&size), sizeof size);
  head.append(reinterpret_cast<const char*>(first.data()), first.size_bytes());
  transfer(send, head.data(), head.size());
  transfer(send, reinterpret_cast<const char*>(second.data()), second.size_bytes());
}

Orders read_orders(Request& request) {
  Orders orders;
  orders.style = static_cast<Style>(request.word() % kStyles);
  orders.stop_at_first = request.word();
  orders.at_event = request.word();
  orders.every_leave = request.word();
  orders.introduce = request.word();
  orders.counting = request.word();
  orders.after = request.instant();
  orders.until = request.instant();
  if (u64 patience = request.word()) orders.deadline = monotonic_now() + patience;
  orders.ranges = request.ranges();
  for (u32 id = 0, count = request.word(); id < count; id++) {
    u64 address = request.word();
    orders.sites.emplace(address, Site{id, static_cast<u32>(request.word()), request.bytes()});
  }
  orders.scope = {request.word() != 0, request.ranges()};
  for (Range range : request.ranges()) share(range);
  return orders;
}

void answer(u64 command, Request request) {
  Log& log = the_log();
  if (command == kFollow) {
    log.follow(read_orders(request));
  } else if (command == kHandIn) {
    const u64 outcome[] = {static_cast<u64>(log.rang), log.rang_at.clock, log.rang_at.pc, static_cast<u64>(log.rang_in)};
    reply<u64, u64>(outcome, log.hand_in());
  } else if (command == kSeal) {
    collect_marks();
    const u64 pages[] = {seal_summary(request.word())};
    reply<u64>(pages);
  } else if (command == kStretches) {
    std::vector<Range> written = request.ranges();
    reply<u8>(stretches_with(written, request.ranges()));
  } else if (command == kRan) {
    reply<Range>(ran_within(request.ranges()));
  } else if (command == kDecode) {
    u64 address = request.word();
    std::vector<u8> code = request.bytes();
    reply<char>(describe(address, code.data(), code.size()));
  }
}

}  // namespace

// The service writes its orders before the packet that they are for, so they are read first.
void serve_while_idle() {
  for (;;) {
    pollfd sockets[] = {{control_fd, POLLIN, 0}, {debugger_fd, POLLIN, 0}};
    if (REAL(poll)(sockets, 2, -1) < 0) continue;
    if (!sockets[0].revents) return;
    u64 head[2];
    transfer(recv, reinterpret_cast<char*>(head), sizeof head);
    std::vector<u64> words(head[1]);
    transfer(recv, reinterpret_cast<char*>(words.data()), 8 * words.size());
    answer(head[0], Request(words));
  }
}

}  // namespace softticks::channel
