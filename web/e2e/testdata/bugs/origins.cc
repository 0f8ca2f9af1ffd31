// Values that reach `seen` by many routes.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <map>
#include <string>
#include <thread>
#include <vector>

#define KEEP __attribute__((noipa))

KEEP void seen(void*) {}

struct Flags {
  unsigned low : 3, mode : 5, high : 9;
  bool open;
};

struct Point {
  double x, y;
};

struct Order {
  long id, cents, quantity, tax, discount;
};

int retries = 7;
int never_set;

KEEP double halve(double whole) { return whole / 2; }
KEEP float same(float ratio) { return ratio; }
KEEP Point flip(Point p) { return {p.y, p.x}; }
KEEP Order relay(Order order) { return order; }

KEEP void numbers(int argc) {
  double half = halve(argc + 4);
  Point flipped = flip({half, 1.5});
  float ratio = same(0.25f);
  double widened = ratio;
  Flags flags{};
  flags.mode = argc + 8;
  flags.low = 2;
  flags.high = 300;
  flags.open = argc > 0;
  bool open = flags.open;
  unsigned mode = flags.mode;
  Order order{1, 2, 3, 4, 5};
  order.tax = argc * 19;
  Order copy = relay(order);
  seen(&flipped), seen(&widened), seen(&open), seen(&mode), seen(&copy);  // numbers
}

KEEP void containers(int argc) {
  std::vector<int> sizes;
  sizes.push_back(argc * 41);
  for (int i = 0; i < 100; i++) sizes.push_back(i);
  std::map<int, long> prices;
  prices[3] = argc * 43;
  for (int i = 4; i < 20; i++) prices[i] = i;
  long price = prices[3];
  std::string name = "a name that is too long to be stored inline";
  name[2] = 'M' + argc;
  std::string label = name;
  label += std::string(100, '!');
  char initial = label[2];
  std::string tag = "short";
  std::string tag_copy = tag;
  long* cells = static_cast<long*>(malloc(16));
  cells[1] = argc * 47;
  seen(malloc(16));
  cells = static_cast<long*>(realloc(cells, 4000));
  long* zeroed = static_cast<long*>(calloc(4, 8));
  long* fresh = static_cast<long*>(malloc(800));
  seen(&price), seen(&initial), seen(cells), seen(zeroed), seen(fresh);  // containers
}

KEEP void outside(char** argv) {
  char raw[4];
  long got = read(0, raw, sizeof raw);
  int scanned = 0;
  char word[16];
  if (scanf("%d %15s", &scanned, word) != 2) return;
  char letter = argv[0][1];
  const char* home = getenv("PATH");
  char first = home[0];
  time_t now = time(nullptr);
  int pid = getpid();
  int limit = retries, unset = never_set;
  seen(&got), seen(&letter), seen(&first), seen(&now), seen(&pid), seen(&limit), seen(&unset);  // outside
}

KEEP void earlier() {
  long secret[4] = {77, 77, 77, 77};
  seen(secret);
}

KEEP void uninitialised() {
  long forgotten[4];
  seen(&forgotten[1]);  // uninitialised
}

KEEP void rewritten() {
  volatile int slot = 5;
  slot = 5;  // again
  seen(const_cast<int*>(&slot));  // rewritten
}

KEEP void elsewhere(int argc) {
  long result = 0;
  std::thread([&] { result = argc * 53; }).join();
  long inherited = result;
  if (fork() == 0) {
    long in_child = inherited;
    seen(&in_child);  // child
    _exit(0);
  }
  wait(nullptr);
}

int main(int argc, char** argv) {
  numbers(argc);
  containers(argc);
  outside(argv);
  earlier();
  uninitialised();
  rewritten();
  elsewhere(argc);
}
