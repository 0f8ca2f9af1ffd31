// Each mode goes wrong for some values of the second argument, or of the variable RATE.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct order { int total, discount, shipping; const char *country; };

static int domestic(const char *country) { return strcmp(country, "US") == 0; }

static void apply_discount(struct order *o) {
  int home = domestic(o->country);
  if (home)
    o->discount = 10;
}

static void apply_shipping(struct order *o) {
  if (o->discount > 0)
    o->shipping = 0;
  else
    o->shipping = 15;
}

static void archive(struct order *o) {
  o->total = 0;
}

static void ship(const char *country) {
  struct order o = {120, 0, 0, country};
  apply_discount(&o);
  apply_shipping(&o);
  if (o.shipping != 0) {
    fprintf(stderr, "expected free shipping\n");
    exit(1);
  }
  archive(&o);
}

static int rate;
static long owner(uintptr_t address, int pid, void *block) { return address + pid != 0 && block; }
static int square(int n) { return n * n; }
static void *work(void *n) { return (void *)(intptr_t)square((int)(intptr_t)n); }

static int fee(int cents) {
  return cents * rate / 100;
}

// The size of the first block moves the second, and the threads swap their work.
static void bill(void) {
  rate = atoi(getenv("RATE"));
  void *padding = malloc(rate * 64), *block = malloc(8);
  owner((uintptr_t)block, getpid(), padding);
  pthread_t threads[2];
  for (intptr_t i = 0; i < 2; i++) {
    pthread_create(&threads[i], NULL, work, (void *)(3 + (i + rate) % 2));
    pthread_join(threads[i], NULL);
  }
  for (int cents = 0; cents <= 200; cents += 100) printf("fee %d\n", fee(cents));
}

static int unit_price(int cents) {
  signed char rounded = cents / 10;
  return rounded * 10;
}

static void quote(int cents) {
  int tax = cents / 5;
  int price = unit_price(cents);
  printf("tax %d\n", tax);
  printf("price %d\n", price);
}

static int orders;

static void stock(int left) {
  if (left < 10)
    orders++;
  printf("orders %d\n", orders);
}

static void pack(int items) {
  int boxes = *(int8_t *)&items / 4;
  printf("boxes %d\n", boxes);
}

int main(int argc, char **argv) {
  (void)argc;
  if (!strcmp(argv[1], "ship")) ship(argv[2]);
  if (!strcmp(argv[1], "bill")) bill();
  if (!strcmp(argv[1], "quote")) quote(atoi(argv[2]));
  if (!strcmp(argv[1], "stock")) stock(atoi(argv[2]));
  if (!strcmp(argv[1], "pack")) pack(atoi(argv[2]));
  return 0;
}
