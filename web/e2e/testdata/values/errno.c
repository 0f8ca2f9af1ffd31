#include <fcntl.h>

int main(void) {
  int file = open("/no/such/file", O_RDONLY);
  return file >= 0;  // failed
}
