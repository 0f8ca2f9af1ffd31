#include <stdio.h>

long balance;
long audited;

long post(long amount) {
  balance += amount;
  return balance;
}

long (*action)(long) = post;

int main(void) {
  for (long i = 1; i <= 1000; i++) {
    action(i);
    if (i == 700) audited = balance;
  }
  printf("%ld\n", balance);
}
