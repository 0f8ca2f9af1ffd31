// Numbers that reach the output by uncommon ways.
#include <cmath>
#include <cstdio>

static volatile int w;

static double area() { return w * 13.0; }

int main() {
  w = 19;
  std::printf("rounded %ld\n", std::lround(area()));
  std::printf("hex %x\n", w | 0x5a08);
  std::printf("after %dd\n", w);
  long double eighth = w / 8.0L;
  std::printf("long %Lg\n", eighth);
  auto triple = [](int n) __attribute__((noinline)) {
    return 3 * n;
  };
  std::printf("tripled %d\n", triple(w));
}
