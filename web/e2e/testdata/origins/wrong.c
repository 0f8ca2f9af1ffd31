// Each function prints a wrong result.
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int twice(int x) { return x + 2; }

struct order {
  int total;
  char country[4];
  int member, discount, shipping;
};

static int domestic(const char* c) { return strcmp(c, "US") == 0; }

static void apply_discount(struct order* o) {
  if (!o->member) return;
  if (!domestic(o->country)) return;
  if (o->total >= 100) {
    o->discount = 10;
  }
}

static void apply_shipping(struct order* o) {
  if (o->discount > 0) {
    o->shipping = 0;
  } else {
    o->shipping = 15;
  }
}

static void ship(void) {
  struct order* o = calloc(1, sizeof *o);
  o->total = 120;
  o->member = 1;
  strcpy(o->country, "us");
  apply_discount(o);
  apply_shipping(o);
  printf("shipping costs %d\n", o->shipping);
  if (o->shipping != 0) {
    fputs("expected free shipping\n", stderr);
  }
}

static void combine(int argc) {
  long high = argc << 8;
  long low = argc + 2;
  long word = high | low;
  printf("word %ld, of %d\n", word, 2);
  int rates[] = {11, 22, 33};
  int band = argc + 1;
  printf("rate %d\n", rates[band]);
  int sum = 0;
  for (int i = 0; i < 3; i++) {
    sum += rates[i];
  }
  printf("sum %d\n", sum);
}

static void narrow(int argc) {
  int bytes = 70000 * argc;
  short size = bytes;
  long total = size;
  printf("size %ld\n", total);
}

static void wrap(int argc) {
  int cents = INT_MAX - argc;
  int raised = cents + 10;
  unsigned stock = argc;
  unsigned left = stock - 3;
  int debt = argc - 3;
  printf("raised %d left %u debt %d\n", raised, left, debt);
}

struct page {
  long number;
}* root;

static void keep(struct page* p) {
  root = p;
}

static void reset(void) {
  struct page first = {31};
  keep(&first);
}

static void dangle(void) {
  reset();
  long number = root->number;
  struct order* o = malloc(sizeof *o);
  o->shipping = 32;
  struct order* alias = o;
  free(o);  // too early
  int late = alias->shipping;
  printf("page %ld late %d\n", number, late);
}

static void forget(int argc) {
  int price;
  if (argc > 5) {
    price = 3;
  }
  printf("price %d\n", price);
}

int visits;
sem_t has_read, has_written;

static void* visit(void* unused) {
  sem_wait(&has_read);
  visits += 10;
  sem_post(&has_written);
  return unused;
}

static void lose(void) {
  pthread_t other;
  pthread_create(&other, NULL, visit, NULL);
  int old = visits;
  sem_post(&has_read);
  sem_wait(&has_written);
  visits = old + 1;
  pthread_join(other, NULL);
  printf("visits %d\n", visits);
}

static int relay(int value, int hops) {
  if (hops == 0) return value;
  int result = relay(value, hops - 1);
  return result;
}

static void travel(void) {
  int count = 0;
  for (int i = 0; i < 5000; i++) {
    count++;
  }
  printf("count %d\n", count);
  printf("near %d\n", relay(33, 3));
  printf("far %d\n", relay(34, 12));
  int farthest = relay(35, 600);
  printf("farthest %d\n", farthest);
  double ratio = count / 8000.0;
  char label[] = "Größe";
  printf("ratio %.3f in \033[1m%s\033[0m\r\n", ratio, label);
}

int main(int argc, char** argv) {
  (void)argv;
  for (int i = 5; i < 8; i++) {
    int n = twice(i);
    printf("n=%d\n", n);
  }
  ship();
  combine(argc);
  narrow(argc);
  wrap(argc);
  dangle();
  forget(argc);
  lose();
  travel();
}
