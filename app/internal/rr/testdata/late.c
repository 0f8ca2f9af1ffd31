// A second thread calls mark long after the start, and only the first thread runs afterwards.
#include <pthread.h>

volatile long turns;

void mark(void) {}

static void spin(void) {
  for (long i = 0; i < 50000000; i++) turns = i;
}

static void* work(void* unused) {
  spin();
  mark();
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, work, NULL);
  pthread_join(thread, NULL);
  spin();
  return 0;
}
