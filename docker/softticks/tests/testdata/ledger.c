#include <stdio.h>

#ifndef POSTINGS
#define POSTINGS 1000
#endif

long balance;
long audited;

long post(long amount) {
  balance += amount;
  return balance;
}

long (*action)(long) = post;

int main(void) {
  for (long i = 1; i <= POSTINGS; i++) {
    action(i);
    if (i == 700) audited = balance;
  }
  printf("%ld\n", balance);
}
