// Fails only if the first thread is preempted between two stores.
#include <pthread.h>
#include <stdlib.h>

static volatile int low, high, done;

static void* update(void* unused) {
  for (int i = 1; i < 5000; i++) {
    low = i;
    for (volatile int pause = 0; pause < 10; pause++) {}
    high = i;
  }
  done = 1;
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, 0, update, 0);
  while (!done) {
    if (low != high) abort();
    sched_yield();
  }
  pthread_join(thread, 0);
}
