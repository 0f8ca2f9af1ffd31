// Build with -O2. Evicting a bucket clears its entry but leaves it marked as used.
#include <stdio.h>
#include <stdlib.h>

struct entry {
  long hits;
};

struct bucket {
  int used;
  struct entry* entry;
};

static struct bucket table[64];

__attribute__((noinline)) static void insert(unsigned key) {
  table[key % 64] = (struct bucket){1, calloc(1, sizeof(struct entry))};
}

__attribute__((noinline)) static void evict(struct bucket* bucket) {
  free(bucket->entry);
  bucket->entry = NULL;
}

static inline long hits_of(const struct entry* entry) { return entry->hits; }

__attribute__((noinline)) static long total_hits(void) {
  long total = 0;
  for (int i = 0; i < 64; i++) {
    if (table[i].used) total += hits_of(table[i].entry);
  }
  return total;
}

int main(int argc, char** argv) {
  (void)argv;
  for (unsigned key = 0; key < 40; key++) insert(key * 7);
  evict(&table[argc * 21]);
  printf("%ld\n", total_hits());
  return 0;
}
