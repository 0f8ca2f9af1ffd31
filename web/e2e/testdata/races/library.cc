// Correct uses of the standard library's threads, and then three races on its containers.
#include <atomic>
#include <condition_variable>
#include <functional>
#include <future>
#include <iostream>
#include <latch>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

static void both(const std::function<void(int)>& work) {
  std::jthread first(work, 0), second(work, 1);
}

struct Tally {
  long counts[2] = {};
  ~Tally() { counts[0] += counts[1]; }
};

// Whichever thread drops the last reference destroys what both wrote.
static void shared_pointers() {
  auto tally = std::make_shared<Tally>();
  std::weak_ptr<Tally> weak = tally;
  std::jthread first([tally, weak]() mutable { weak.lock()->counts[0]++, tally.reset(); });
  std::jthread second([tally = std::move(tally)]() mutable { tally->counts[1]++, tally.reset(); });
}

// A ring with one producer and one consumer. On x86 it has no locked instruction.
static void ring() {
  std::string slots[4];
  std::atomic<unsigned> head = 0, tail = 0;
  both([&](int consumes) {
    for (unsigned i = 0; i < 20; i++) {
      if (consumes) {
        while (head.load(std::memory_order_acquire) == i) std::this_thread::yield();
        slots[i % 4].clear();
        tail.store(i + 1, std::memory_order_release);
      } else {
        while (i - tail.load(std::memory_order_acquire) == 4) std::this_thread::yield();
        slots[i % 4] = std::string(i * 3, 'x');
        head.store(i + 1, std::memory_order_release);
      }
    }
  });
}

// A lock-free list, whose nodes are freed by whichever thread takes them all.
static void list() {
  struct Node {
    int value;
    Node* next;
  };
  std::atomic<Node*> top = nullptr;
  both([&](int) {
    for (int i = 1; i <= 21; i++, std::this_thread::yield()) {
      Node* node = new Node{i, top.load(std::memory_order_relaxed)};
      while (!top.compare_exchange_weak(node->next, node, std::memory_order_release, std::memory_order_relaxed)) continue;
      for (node = i % 3 ? nullptr : top.exchange(nullptr, std::memory_order_acquire); node;) delete std::exchange(node, node->next);
    }
  });
}

static void locks() {
  std::shared_mutex guard;
  std::mutex mutex;
  std::condition_variable changed;
  std::once_flag once;
  std::latch arrived(2);
  std::vector<int> table, turns;
  int sides[2], setting;
  both([&](int side) {
    static std::string greeting(40, 'h');
    std::call_once(once, [&] { setting = 7; });
    sides[side] = setting + greeting[side];
    arrived.arrive_and_wait();
    if (side) {
      std::unique_lock writing(guard);
      table.push_back(sides[0]);
    } else {
      std::shared_lock reading(guard);
      std::cout << table.size() + sides[1] << std::endl;
    }
    std::unique_lock held(mutex);
    changed.wait(held, [&] { return turns.size() == std::size_t(1 - side); });
    turns.push_back(side);
    changed.notify_all();
  });
}

static void futures() {
  std::promise<std::string> promise;
  int side = 0;
  auto reply = std::async(std::launch::async, [&side, asked = promise.get_future()]() mutable { return asked.get().append(std::to_string(side++)); });
  side = 5;
  promise.set_value(std::string(30, 'q'));
  std::string text = reply.get();
  std::cout << text << side << std::endl;
}

struct Journal {
  std::vector<int> entries;
  std::string title;
};

static void containers() {
  Journal journal;
  journal.entries.reserve(8);
  auto* counter = new long(0);
  std::thread writer([&] {
    journal.entries.push_back(1);  // races: grows
    journal.title = "a title";     // races: titles
    ++*counter;                    // races: counts
  });
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  auto size = journal.entries.size();  // races: grows
  size += journal.title.size();        // races: titles
  delete counter;                      // races: counts
  writer.join();
  std::cout << size << std::endl;
}

int main() {
  for (auto* part : {shared_pointers, ring, list, locks, futures, containers}) part();
}
