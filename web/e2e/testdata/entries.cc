// Functions whose calls are easy to miscount. It is built with and without optimisation.
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#define APART __attribute__((noipa))

struct item {
  int v;
};

volatile long sink;
std::jmp_buf landing;

APART void drain(volatile int* n) {
  do {
    *n = *n - 1;
  } while (*n > 0);
}

APART int parse(int x) {
  if (x == 2) throw std::runtime_error("bad");
  return x * 10;
}

APART int leap(int x) {
  if (x == 2) std::longjmp(landing, 1);
  return x * 10;
}

APART void look(item* p) { sink = p ? p->v : 0; }

static inline __attribute__((always_inline)) long triple(long x) {
  sink = x;  // a store of its own
  return x * 3;
}

APART long outer(long x) {
  long tripled = triple(x + 1);
  return tripled + x;
}

APART long forward(long x) { return outer(x * 2); }

APART long count_down(long n) {
  sink = n;
  return n == 0 ? 0 : count_down(n - 1);
}

long partial(long x) {
  if (__builtin_expect(x < 8, 1)) return 0;
  for (int i = 0; i < x; i++) sink = printf("%s", "") + rand() + rand() * i;
  puts("slow");
  fprintf(stderr, "%ld %ld\n", x, sink);
  return 1;
}

struct shape {
  APART virtual ~shape() { sink = 0; }
};

APART void discard(shape* s) { delete s; }

APART void fail() {
  volatile long total = 1;
  total = total + 2;
  throw std::runtime_error("unwound");  // thrown
}

APART void reuse_stack() {
  [[maybe_unused]] volatile long junk[32];
  for (int i = 0; i < 32; i++) junk[i] = i;
}

int main(int argc, char** argv) {
  char copy[4096];
  item items[] = {{1}, {2}};
  for (volatile int i = 1; i <= 3 * argc;) {
    volatile int n = 5;
    drain(&n);
    try {
      sink = parse(i);
    } catch (std::exception&) {
    }
    if (!setjmp(landing)) sink = leap(i);
    look(i == 3 ? nullptr : &items[i - 1]);
    sink = forward(i);
    sink = strspn(argv[0], "/abc");  // spanned
    memcpy(copy, argv[0], strlen(argv[0]) + 1);
    puts(copy);
    i = i + 1;
  }
  for (long i = 0; i < 10 * argc; i++) sink = partial(i);
  count_down(6 * argc);
  discard(new shape);
  try {
    fail();
  } catch (std::exception&) {
  }
  reuse_stack();
}
