// Memory that is written by others: processes, the kernel, libc, and earlier owners.
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

struct {
  char text[16000];
  long name;
  char tail[8000];
} box;
long borrowed;
volatile size_t sizes[] = {20000, 40};

static long* map(int flags, int fd) { return mmap(0, 4096, PROT_READ | PROT_WRITE, flags, fd, 0); }

int main(void) {
  long* balance = map(MAP_SHARED | MAP_ANONYMOUS, -1);
  *balance = 100;  // opened
  if (!fork()) {
    *balance = -42;  // in the child
    _exit(strlen((char*)balance) != 8);
  }
  wait(0);
  if (!vfork()) {
    borrowed = 7;  // in the borrower
    _exit(0);
  }
  long* scratch = map(MAP_PRIVATE | MAP_ANONYMOUS, -1);
  *scratch = 5;
  madvise(scratch, 4096, MADV_DONTNEED);
  int file = memfd_create("file", 0);
  long nine = 9;
  if (ftruncate(file, 4096)) return 1;
  long* mapped = map(MAP_SHARED, file);
  *mapped = 1;
  if (pwrite(file, &nine, sizeof nine, 0) < 0) return 1;

  box.name = 3;
  memset(box.text, 0, sizes[0]);
  memset((char*)&box.name - 16, 1, sizes[1]);
  memcpy((char*)&box.name - 16, box.text, sizes[1]);

  long* grown = malloc(200000);
  grown[100] = 4;
  map(MAP_PRIVATE | MAP_ANONYMOUS, -1);
  grown = realloc(grown, 50000000);
  grown[100] = 8;

  char* churned = NULL;
  for (int i = 0; i < 100000; i++) free(churned = malloc(200));

  long* first = malloc(64);
  first[4] = 1;
  free(first);
  long* second = malloc(64);
  second[4] = 2;
  return *balance + *scratch + *mapped == 0;  // end
}
