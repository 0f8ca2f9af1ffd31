// One thread adds atomically, and the other does not.
#include <pthread.h>

int count;

static void *add(void *unused) {
  __atomic_fetch_add(&count, 1, __ATOMIC_SEQ_CST);
  return unused;
}

int main(void) {
  pthread_t adder;
  pthread_create(&adder, 0, add, 0);
  count++;
  return pthread_join(adder, 0);
}
