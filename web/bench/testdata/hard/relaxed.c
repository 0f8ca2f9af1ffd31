// A relaxed flag orders nothing, but compiles to the same moves as one that does.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

int data;
atomic_int ready;

static void *give(void *unused) {
  data = 1;
  atomic_store_explicit(&ready, 1, memory_order_relaxed);
  return unused;
}

int main(void) {
  pthread_t giver;
  pthread_create(&giver, 0, give, 0);
  while (!atomic_load_explicit(&ready, memory_order_relaxed)) sched_yield();
  data++;
  return pthread_join(giver, 0);
}
