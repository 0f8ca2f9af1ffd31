// Both accesses are made by the C library.
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

struct tm when;

static void *convert(void *unused) {
  time_t now = 0;
  gmtime_r(&now, &when);
  return unused;
}

int main(void) {
  pthread_t other;
  pthread_create(&other, 0, convert, 0);
  convert(0);
  return pthread_join(other, 0);
}
