#include <stdio.h>
#include <string.h>

static __attribute__((noinline)) void overflow(void) {
  memset(__builtin_frame_address(0), 'A', 16);
  __asm__ volatile("" ::: "memory");
}

int main(void) {
  puts("smashing");
  fflush(stdout);
  overflow();
}
