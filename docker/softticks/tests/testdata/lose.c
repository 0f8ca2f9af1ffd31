// Two threads add to a counter without a lock. The load and the store have no branch between them.
#include <pthread.h>
#include <stdio.h>

static volatile long counter;

// A second call with the same registers is where a replay could stop too early.
__attribute__((noinline)) static void clear(void) { __asm__ volatile("xor %%eax, %%eax" ::: "eax", "cc"); }

static void* work(void* added) {
  for (long mine = 0; mine < 20000000; mine++) {
    clear();
    counter++;
    clear();
    clear();
  }
  return added;
}

int main(void) {
  pthread_t a, b;
  pthread_create(&a, 0, work, 0);
  pthread_create(&b, 0, work, 0);
  pthread_join(a, 0);
  pthread_join(b, 0);
  printf("%s %ld\n", counter == 40000000 ? "whole" : "lost", counter);
}
