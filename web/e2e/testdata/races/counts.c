// Ways to lose a count. The argument picks one.
#include <assert.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

struct stats {
  long requests, bytes;
  pthread_mutex_t mu;
} st = {0, 0, PTHREAD_MUTEX_INITIALIZER};
long counter, turns = 2000;
int last_id;

static long size_of(int i) {
  long sum = 0;
  for (int k = 0; k < 20; k++) sum += k ^ i;
  return sum % 7 + 1;
}

static void *worker(void *unused) {
  for (int i = 0; i < turns; i++) {
    long size = size_of(i);
    pthread_mutex_lock(&st.mu);
    st.requests++;  // with the lock
    st.bytes += size;
    pthread_mutex_unlock(&st.mu);
  }
  return unused;
}

// The window is one instruction wide.
static void *health(void *unused) {
  for (int i = 0; i < turns; i++) {
    size_of(i);
    st.requests++;  // with no lock
  }
  return unused;
}

static void *spins(void *unused) {
  for (int i = 0; i < 300000; i++) counter++;  // in a tight loop
  return unused;
}

// Both threads read before either writes. The race on last_id comes first and loses an update too, but does no harm.
static void *dawdles(void *unused) {
  int previous = last_id;
  long seen = counter;  // too early
  usleep(200000);
  last_id = previous + 1;  // harmless
  pthread_mutex_lock(&st.mu);
  counter = seen + 5;  // too late
  pthread_mutex_unlock(&st.mu);
  return unused;
}

static void both(void *(*first)(void *), void *(*second)(void *)) {
  pthread_t a, b;
  pthread_create(&a, NULL, first, NULL);
  pthread_create(&b, NULL, second, NULL);
  pthread_join(a, NULL);
  pthread_join(b, NULL);
}

int main(int argc, char **argv) {
  const char *mode = argc > 1 ? argv[1] : "stale";
  if (!strcmp(mode, "narrow")) {
    both(worker, health);
    assert(st.requests == 2 * turns);
  } else if (!strcmp(mode, "locked")) {
    turns = 3;
    both(worker, worker);
    assert(st.requests == 7);
  } else if (!strcmp(mode, "tight")) {
    both(spins, spins);
    assert(counter == 600000);
  } else if (!strcmp(mode, "stale")) {
    both(dawdles, dawdles);
    long total = counter * 2;
    assert(total == 20);
  }
}
