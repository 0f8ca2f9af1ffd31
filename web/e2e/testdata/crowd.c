// Two threads make far more calls than a list keeps.
#include <pthread.h>
#include <stddef.h>

static long visit(long n) { return n + 1; }

static void *walk(void *result) {
  for (long n = 0; n < 400000; n++) *(long *)result += visit(n);
  return NULL;
}

int main(void) {
  long mine = 0, theirs = 0;
  pthread_t other;
  pthread_create(&other, NULL, walk, &theirs);
  walk(&mine);
  pthread_join(other, NULL);
  return mine != theirs;
}
