#include <stdio.h>
#include <unistd.h>

int main(void) {
  printf("%d\n", getppid());
  fflush(stdout);
  for (;;) {
  }
}
