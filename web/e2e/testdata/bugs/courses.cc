// Calls that run in different ways.
#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

#define KEEP __attribute__((noipa))

struct Range {
  int low;
  double high;
};

KEEP long sum_to(int n) {
  long sum = 0;
  for (int i = 1; i <= n; i++) {
    sum += i;
    if (i == 500) {
      sum = -sum;
    }
  }
  return sum;
}

KEEP int grid(int rows, int columns) {
  int cells = 0;
  for (int row = 0; row < rows; row++) {
    for (int column = 0; column < columns; column++) {
      cells++;
    }
  }
  return cells;
}

KEEP int factorial(int n) {
  if (n <= 1) return 1;
  int rest = factorial(n - 1);
  return n * rest;
}

KEEP void refuse(int n) {
  std::string why = "no";
  if (n > 0) throw std::runtime_error(why);
  std::puts("accepted");
}

KEEP int recover() {
  int state = 1;
  try {
    refuse(state);
    state = 2;
  } catch (const std::exception&) {
    state = 3;
  }
  return state;
}

KEEP Range widen(Range range) {
  range.high *= 2;
  return range;
}

KEEP std::string join(const std::vector<std::string>& words) {
  std::string text;
  for (const auto& word : words) text += word;
  return text;
}

KEEP double mean(double a, float b) { return (a + b) / 2; }

KEEP int crash(int* cell) {
  int turns = 0;
  for (int i = 0; i < 100; i++) {
    if (i == 50) cell = nullptr;
    turns += *cell;
  }
  return turns;
}

int main() {
  int one = 1;
  sum_to(100000);
  grid(30, 40);
  factorial(5);
  recover();
  widen({1, 2.5});
  join({"a", "b"});
  mean(1, 2);
  return crash(&one);
}
