// Each value is converted to a type of fewer bytes, or taken apart, before it is printed.
#include <stdio.h>
#include <string.h>

static volatile double a, b, c;
unsigned char packed[64], sent[64];
volatile size_t length = sizeof packed;

int main(void) {
  a = 7.25;
  b = 13.5;
  c = 2.5;
  volatile int whole = a;
  volatile short small = b;
  volatile float single = c;
  printf("whole %d\n", whole);
  printf("short %d\n", small);
  printf("single %g\n", single);
  volatile long wide = 0x1234;
  long copy = wide;
  memcpy(packed, &copy, sizeof copy);
  memcpy(sent, packed, length);
  printf("low %d\n", sent[0]);
  printf("high %d\n", sent[1]);
}
