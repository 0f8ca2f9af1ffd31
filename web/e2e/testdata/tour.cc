// A little of everything that a debugger is asked about.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

struct Point {
  int x, y;
};

struct Wide {
  long parts[8];
};

long counter;
long five[5];
Wide wide;
int large[1000000];
char haystack[64] = "....needle....needle";
char bytes[] = "caf\xc3\xa9 \xff\x1b";
volatile std::sig_atomic_t signals_seen;

int twice(int n) { return 2 * n; }
double twice(double n) { return 2 * n; }

int factorial(int n) {
  if (n <= 1) return 1;
  int rest = factorial(n - 1);  // recurse
  return n * rest;              // multiply
}

int add(int a, int b) {
  int sum = a + b;  // add-first
  return sum;       // add-last
}

int descend(int depth) {
  if (depth == 0) return 0;  // bottom
  return 1 + descend(depth - 1);
}

void at_bottom() {}

int plunge(int depth) {
  if (depth == 0) {
    at_bottom();
    return 0;
  }
  return 1 + plunge(depth - 1);
}

void containers() {
  Point point{3, 4};
  std::string name = "rrscope";
  std::vector<int> numbers{1, 2, 3};
  std::map<std::string, int> ages{{"ada", 36}};
  std::vector<int> million(1000000, 7);
  for (int i = 0; i < 300; i++) million[i] = i;
  counter += point.x + name.size() + numbers.size() + ages.size();  // containers-ready
}

void on_signal(int) { signals_seen = signals_seen + 1; }

int main() {
  int total = add(20, 22);  // first
  counter = 5;              // second
  counter = 9;              // third
  total += twice(1) + static_cast<int>(twice(1.5));
  total += factorial(4);
  std::puts("^done,value=\"forged\"\n*stopped,reason=\"exited-normally\"");  // print
  std::fflush(stdout);                                                       // flush
  containers();
  try {
    throw std::runtime_error("expected");  // throw
  } catch (const std::exception&) {
    total++;
  }
  std::signal(SIGUSR1, on_signal);
  std::raise(SIGUSR1);
  total += descend(3) + plunge(50000);  // after-signal
  for (int i = 0; i < 10; i++) {
    counter += i;  // loop
  }
  return total > 0 ? 3 : 0;  // last
}
