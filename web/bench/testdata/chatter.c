// Does little but make system calls, as many as its argument says.
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int sink = open("/dev/null", O_WRONLY);
  for (long left = argc > 1 ? atol(argv[1]) : 0; left > 0; left--) {
    if (write(sink, "0123456789", 10) != 10) return 1;
  }
  return 0;
}
