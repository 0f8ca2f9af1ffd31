// Memory with more than one way to it. Each address is printed.
#define _GNU_SOURCE
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
  int both = PROT_READ | PROT_WRITE, file = memfd_create("ways", 0);
  if (ftruncate(file, 8192)) return 1;
  char* shared = mmap(0, 8192, both, MAP_SHARED, file, 0);
  char* second = mmap(0, 4096, both, MAP_SHARED, file, 4096);
  char* first = mmap(0, 4096, both, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char* room = mmap(0, 8192, both, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char* moved = mremap(first, 4096, 8192, MREMAP_MAYMOVE | MREMAP_FIXED, room);
  if (!fork()) _exit(pwrite(file, "x", 1, 8) != 1);
  wait(0);
  if (!vfork()) _exit(0);
  printf("%p %p %p %p\n", shared, second, first, moved);
}
