// Never ends and makes no system call after its first line.
#include <stdio.h>

int main(void) {
  puts("spinning");
  fflush(stdout);
  for (volatile unsigned long turns = 0; turns != -1UL; turns++) {}
}
