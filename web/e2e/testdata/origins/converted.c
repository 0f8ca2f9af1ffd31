// Each value is converted to a type of fewer bytes before it is printed.
#include <stdio.h>

static volatile double a, b, c;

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
}
