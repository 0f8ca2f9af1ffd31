#include <stdlib.h>

int main(void) {
  int* volatile block = malloc(sizeof *block);
  free(block);
  return *block;
}
