// One thread spins without a single tick. The other must still get its turn.
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static volatile int spinning;

static void* spin(void* unused) {
  spinning = 1;
  for (;;) {
  }
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, 0, spin, 0);
  while (!spinning) usleep(1000);
  puts("woke up");
}
