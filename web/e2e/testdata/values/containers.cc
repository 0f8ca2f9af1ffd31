// Containers whose operator[] is never instantiated, and thread-local variables.
#include <fcntl.h>

#include <array>
#include <atomic>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stack>
#include <string>
#include <thread>
#include <tuple>
#include <unordered_map>
#include <vector>

struct Base {
  int id;
};
struct Item : Base {
  std::string name;
  unsigned flag : 3;
};

struct Shape {
  virtual ~Shape() = default;
};
struct Square : Shape {
  int side = 4;
};

static thread_local int depth = 5;

static void stocked(const std::string &name, std::map<std::string, int> &counts) {
  counts.emplace(name, name.size());  // stocking
}

int main() {
  std::unordered_map<int, int> stock;
  for (int i = -3; i < 2000; i++) stock.emplace(i, i * 2);
  stock.find(1337)->second = -1;  // spoiled
  std::map<std::string, int> counts;
  for (auto name : {"bolt", "nut", "washer", "café \"x\""}) stocked(name, counts);
  std::unordered_map<std::string, std::vector<Item>> shelves;
  shelves.emplace("top", std::vector<Item>{{{7}, "gear", 5}});
  std::map<std::pair<int, int>, char> grid{{{1, 2}, 'x'}};
  std::map<int, int, std::greater<int>> falling{{1, 10}, {2, 20}, {3, 30}};
  std::deque<long> queue;
  for (long i = 0; i < 200; i++) queue.push_front(i);
  std::list<int> chain{4, 5, 6};
  std::set<int> primes{2, 3, 5};
  std::array<short, 3> three{1, 2, 3};
  std::vector<bool> bits{false, true};
  std::vector<char> million(1000000, 'a');
  auto shared = std::make_shared<Item>(Item{{8}, "cog", 1});
  std::unique_ptr<Item> none;
  std::optional<int> maybe = 9;
  auto found = counts.find("nut");
  std::unordered_map<std::string, int> words{{"0", 0}};
  for (int i = 0; i < 200; i++) words.emplace("a key of some length " + std::to_string(i), i);
  std::tuple<int, std::string, char> triple{1, "two", '3'};
  std::stack<int> pile({1, 2});
  std::atomic<int> hits = 3;
  std::unique_ptr<Shape> shape = std::make_unique<Square>();
  std::thread([] {
    depth = 20;
    open("/no/such/file", O_RDONLY);
    depth++;  // failed
  }).join();
  return found == counts.end() || !maybe || three.empty();  // ready
}
