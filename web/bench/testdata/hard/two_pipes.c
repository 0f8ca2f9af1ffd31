// Each thread has a pipe of its own, which orders nothing between them.
#include <pthread.h>
#include <unistd.h>

int count;

static void *work(void *unused) {
  int ends[2];
  char byte = 0;
  if (pipe(ends) || write(ends[1], &byte, 1) != 1 || read(ends[0], &byte, 1) != 1) return unused;
  count++;
  return write(ends[1], &byte, 1) == 1 ? unused : &count;
}

int main(void) {
  pthread_t other;
  pthread_create(&other, 0, work, 0);
  work(0);
  return pthread_join(other, 0);
}
