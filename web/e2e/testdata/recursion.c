// Calls that gdb alone would stop in millions of times, and code made at run time.
#include <stdint.h>

struct {
  uint32_t version, action;
  void *relevant, *first;
} __jit_debug_descriptor = {.version = 1};
void __jit_debug_register_code(void) {}

static int fib(int n) {
  if (n < 2) return n;
  int a = fib(n - 1);
  int b = fib(n - 2);
  return a + b;
}

static double mean(void) {
  double sum = 0;
  for (int i = 1; i <= 4; i++) sum += i * 1.5;
  return sum / 4;
}

static int pong(int n);
static int ping(int n) { return pong(n + 1) + 1; }
static int pong(int n) { return ping(n + 1) + 1; }

int main(void) {
  mean();
  int result = fib(30);
  for (int i = 0; i < 100000; i++) __jit_debug_register_code();
  return ping(result - 832040);
}
