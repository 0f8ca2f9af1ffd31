#include <stdio.h>
#include <stdlib.h>
#include <gnu/libc-version.h>

static void give_up(void) { abort(); }

int main(void) {
  fprintf(stderr, "glibc %s\n", gnu_get_libc_version());
  give_up();
}
