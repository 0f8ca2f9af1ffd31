// A value is copied twenty times, at even distances through a long run, and then printed.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define SLOTS 65536
#define HOPS 20

static long counts[SLOTS], relay[HOPS];

static uint64_t mix(uint64_t x) {
  x ^= x >> 33;
  x *= 0xff51afd7ed558ccdULL;
  return x ^ (x >> 29);
}

static void work(long turns) {
  for (long i = 0; i < turns; i++) counts[mix(mix(i) % 30000) % SLOTS]++;
}

int main(int argc, char** argv) {
  long turns = argc > 1 ? atol(argv[1]) / HOPS : 0;
  relay[0] = 4711;
  for (int hop = 1; hop < HOPS; hop++) {
    work(turns);
    relay[hop] = relay[hop - 1];
  }
  work(turns);
  printf("relayed %ld\n", relay[HOPS - 1]);
  fflush(stdout);
  abort();
}
