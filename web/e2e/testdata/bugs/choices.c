// Branches of many kinds.
#include <assert.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noipa))

struct order {
  int total;
  char country[4];
  int member, discount;
};

static jmp_buf escape;
static volatile int sink;

KEEP static int domestic(const char* country) { return strcmp(country, "US") == 0; }

KEEP static void grant(struct order* o) {
  o->discount = 10;
}

KEEP static void reward(struct order* o) {
  if (o->total >= 100)
    grant(o);
  sink++;
}

KEEP static void apply(struct order* o) {
  if (!o->member) return;
  if (!domestic(o->country)) return;
  reward(o);
  sink++;
}

KEEP static void act(int kind) {
  switch (kind) {
    case 0: puts("zero"); break;
    case 1: sink += 3; break;
    case 2: sink *= 5; break;
    case 3: sink -= 7; break;
    case 4: sink ^= 9; break;
    case 5: sink |= 2; break;
  }
  sink++;
}

KEEP static void descend(int depth) {
  assert(depth >= 0);
  if (depth % 2 == 1) {
    descend(depth - 1);
    sink = depth;
  } else if (depth > 0) {
    descend(depth - 1);
  }
  sink++;
}

KEEP static void scan(const int* values, int count, double limit) {
  for (int i = 0; i < count; i++) {
    if (values[i] < 0) break;
    if (values[i] > limit)
      puts("large");
    if (values[i] == 99)
      puts("never");
  }
}

KEEP static void bail(int code) {
  longjmp(escape, code);
}

KEEP static void attempt(int code) {
  sink = code;
  bail(code);
  puts("survived");
}

static inline int clamp(int value, int high) {
  if (value > high) {
    sink = value;
    return high;
  }
  return value;
}

KEEP static int fill(struct order* o, int* out, int count) {
  int total = clamp(count, 3);
  o->total = total;
  strcpy(o->country, "de");
  for (int i = 0; i < total; i++)
    out[i] = i * i;
  return total;
}

KEEP static int ascending(const void* a, const void* b) { return *(const int*)a - *(const int*)b; }

KEEP static void unused(void) {
  puts("unused");
}

void (*volatile hook)(void);

int main(int argc, char** argv) {
  struct order order = {120, "us", 1, 0};
  int values[] = {4, 8, 2, 6}, squares[3];
  hook = unused;
  apply(&order);
  for (int kind = 1; kind < 4; kind++) act(kind);
  if (argc < 5) descend(3);
  scan(values, 4, 6.5);
  if (setjmp(escape) == 0) attempt(7);
  fill(&order, squares, 5);
  qsort(values, 2, sizeof *values, ascending);
  for (int i = 0; i < 5000; i++) domestic(argv[0]);
  if (order.discount == 0) {
    exit(3);
  }
  return 0;
}
