// Writes code through one mapping and runs it through another, for longer than
// single steps could manage.
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void) {
  unsigned char code[] = {
      0x31, 0xc0,        // xor eax, eax
      0x83, 0xc0, 0x00,  // add eax, N
      0xff, 0xcf,        // dec edi
      0x75, 0xf9,        // jnz to the add
      0xc3,
  };
  int file = memfd_create("jit", 0);
  if (ftruncate(file, 4096)) return 1;
  unsigned char* writable = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  int (*multiply)(int) = mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_SHARED, file, 0);
  memcpy(writable, code, sizeof code);
  for (int n = 1; n <= 3; n++) {
    writable[4] = n;
    printf("%d\n", multiply(10000000));
  }
}
