// Build with -O2: the bad pointer is never in memory.
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noipa))

static inline int lookup(const char* name) { return strcmp(name, "x") == 0; }

KEEP int get(const char* name, int* own) {
  *own = 1;
  for (int i = 0; i < 3; i++) {
    if (lookup(name)) return i;
    *own = rand();
  }
  return -1;
}

KEEP const char* make(void) { return (const char*)0x123456789; }

int main(void) {
  int own;
  return get(make(), &own);
}
