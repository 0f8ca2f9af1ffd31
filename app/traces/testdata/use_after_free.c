#include <stdlib.h>

int main(void) {
  volatile char* block = malloc(8);
  free((void*)block);
  return block[0];
}
