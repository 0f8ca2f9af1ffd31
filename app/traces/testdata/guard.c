// Asks for a guard page in a way that is newer than rr 5.9.
#include <sys/mman.h>

int main(void) {
  enum { GUARD_INSTALL = 102 };
  return madvise(mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096, GUARD_INSTALL) ? 9 : 0;
}
