// Build with -O2: a value waits in a callee-saved register through calls that use it too.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noipa))

KEEP long make(long seed) { return seed * 1001; }

KEEP long busy(long turns) {
  long sum = 0;
  for (long i = 0; i < turns; i++) sum += make(i) ^ sum;
  return sum;
}

static inline long pick(long a, long b) { return a > b ? a : b; }

KEEP void report(long kept, long other) {
  printf("%ld %ld\n", kept, other);
}

KEEP long run(long seed) {
  long doubled = seed * 2;
  long kept = make(doubled);
  long other = busy(3000);
  report(pick(kept, 5), other);
  return kept + other;
}

// Crashes deep in memcpy's loop, with size still in its register.
KEEP long copy_all(const char* from, long seed) {
  long size = make(seed);
  char* to = malloc(size);
  memcpy(to, from, size);
  return to[size - 1];
}

int main(int argc, char** argv) {
  (void)argv;
  run(argc);
  return copy_all(calloc(1, 100), argc * 50000L) == 0;
}
