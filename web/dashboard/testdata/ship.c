// A country in small letters misses its discount, and so pays for shipping. The count of orders also loses an update.
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

struct order {
  const char* country;
  int discount, shipping;
};

static int orders;
static volatile int has_read, counted;

static void* count_other(void* unused) {
  while (!has_read) sched_yield();
  orders += 5;
  counted = 1;
  return unused;
}

static void count(void) {
  pthread_t other;
  pthread_create(&other, NULL, count_other, NULL);
  int seen = orders;
  has_read = 1;
  while (!counted) sched_yield();
  orders = seen + 1;
  pthread_join(other, NULL);
}

static int domestic(const char* country) { return strcmp(country, "US") == 0; }

static void discount(struct order* o) {
  int home = domestic(o->country);
  if (home) {
    o->discount = 10;
  }
}

static void price(struct order* o) {
  discount(o);
  if (o->discount == 0) {
    o->shipping = 15;
  }
}

int main(int argc, char** argv) {
  struct order o = {argv[argc - 1], 0, 0};
  count();
  price(&o);
  printf("<b>shipping=%d\n", o.shipping);
  return o.shipping != 0;
}
