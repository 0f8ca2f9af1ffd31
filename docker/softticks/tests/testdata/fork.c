// Parent and child share a cache, yet have different code at one address.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void define(unsigned char* page, int result) {
  unsigned char code[] = {0xb8, result, 0, 0, 0, 0xc3};  // mov eax, result; ret
  mprotect(page, 4096, PROT_READ | PROT_WRITE);
  memcpy(page, code, sizeof code);
  mprotect(page, 4096, PROT_READ | PROT_EXEC);
}

int main(void) {
  unsigned char* page = mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  int (*function)(void) = (int (*)(void))page;
  define(page, 1);
  for (int i = 2; i < 5; i++) {
    int before = function(), status;
    if (!fork()) {
      define(page, i);
      _exit(function());
    }
    wait(&status);
    printf("parent %d, child %d, parent %d\n", before, WEXITSTATUS(status), function());
  }
}
