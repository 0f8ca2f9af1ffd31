// tally TURNS LINES: every value in it can be worked out by arithmetic.
#include <stdio.h>
#include <stdlib.h>

enum { slots = 512 };
long totals[slots];

void add(int slot, long amount) { totals[slot] += amount; }

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  long turns = atol(argv[1]), lines = atol(argv[2]);
  for (long i = 0; i < turns; i++) add(i % slots, i + 1);
  for (long i = 0; i < lines; i++) {
    printf("line %ld\n", i);
    fflush(stdout);
  }
  abort();
}
