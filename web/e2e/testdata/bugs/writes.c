// Memory that is written in many ways.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct account {
  long id, balance;
  unsigned locked : 1, level : 4;
  char history[100];
};

int limit = 3;
int quiet;
long counter;
char big[8192], other[8192];

static void* add_ten(void* account) {
  ((struct account*)account)->balance += 10;
  return NULL;
}

static int triangle(int n) {
  int sum = 0;
  for (int i = 1; i <= n; i++) sum += i;
  return sum;  // summed
}

int main(void) {
  triangle(2);
  triangle(4);
  triangle(3);
  struct account* account = malloc(sizeof *account);
  memset(account, 0, sizeof *account);
  account->balance = 5;
  account->balance = 5;  // the same
  account->level = 3;
  account->locked = 1;
  pthread_t thread;
  pthread_create(&thread, NULL, add_ten, account);
  pthread_join(thread, NULL);
  if (read(0, &account->balance, 2) < 0) return 1;
  account->id = 9;
  long seen = 0;
  for (int i = 0; i < 20000; i++) seen += limit;
  limit = 4;
  quiet = 0;
  for (int i = 0; i < 3000000; i++) seen += quiet;
  for (int i = 0; i < 3000; i++) counter++;
  memset(big, 1, sizeof big);
  memcpy(other, big, sizeof big);
  memset(big, 1, sizeof big);  // once more
  printf("%ld\n", seen);  // written
  return 0;
}
