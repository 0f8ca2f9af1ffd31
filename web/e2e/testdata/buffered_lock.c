// Deadlocks, and waits on a pipe, just after calls that rr buffers.
#include <pthread.h>
#include <time.h>
#include <unistd.h>

pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
pthread_barrier_t both_held;
int ends[2];

static void take(pthread_mutex_t* own, pthread_mutex_t* other) {
  struct timespec now;
  pthread_mutex_lock(own);
  pthread_barrier_wait(&both_held);
  for (int i = 0; i < 3; i++) clock_gettime(CLOCK_MONOTONIC, &now);
  pthread_mutex_lock(other);
}

static void* lock_backwards(void* unused) {
  take(&second, &first);
  return unused;
}

static void* listen_in_vain(void* unused) {
  char byte;
  return read(ends[0], &byte, 1) ? unused : NULL;
}

int main(void) {
  pthread_t thread;
  if (pipe(ends)) return 1;
  pthread_barrier_init(&both_held, NULL, 2);
  pthread_create(&thread, NULL, lock_backwards, NULL);
  pthread_create(&thread, NULL, listen_in_vain, NULL);
  take(&first, &second);
}
