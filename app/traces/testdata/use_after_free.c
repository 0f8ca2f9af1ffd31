#include <stdlib.h>

int main(void) {
  char* volatile block = malloc(8);
  free(block);
  return block[0];
}
