// Uses the very memory where the code cache lies, which must look free.
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "work.h"

enum { SIZE = 1 << 20, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };

static char* find_cache(void) {
  char line[512];
  char* address = NULL;
  FILE* maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps)) {
    if (strstr(line, "rwxs") && strstr(line, "/memfd: ")) sscanf(line, "%p", (void**)&address);
  }
  fclose(maps);
  return address;
}

static void check(const char* name, char* wanted, char* got) {
  if (got == wanted) memset(got, 0x41, SIZE);
  work(1, 1000);
  int intact = got == wanted;
  for (int i = 0; intact && i < SIZE; i++) intact = got[i] == 0x41;
  printf("%s %s\n", name, intact ? "ok" : "failed");
}

static void map_over(const char* name, int flags) {
  char* cache = find_cache();
  check(name, cache, mmap(cache, SIZE, PROT_READ | PROT_WRITE, ANONYMOUS | flags, -1, 0));
}

int main(void) {
  map_over("fixed", MAP_FIXED);
  map_over("noreplace", MAP_FIXED_NOREPLACE);
  map_over("hint", 0);
  char* cache = find_cache();
  char* block = mmap(0, SIZE, PROT_READ | PROT_WRITE, ANONYMOUS, -1, 0);
  check("mremap", cache, mremap(block, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, cache));
  printf("munmap %d\n", munmap(find_cache() + 4096, SIZE));
  int result = mprotect(find_cache(), SIZE, PROT_NONE);
  printf("mprotect %s\n", result == -1 && errno == ENOMEM ? "unmapped" : "mapped");

  char* area = (char*)0x550000000000;
  check("area", area, mmap(area, 1L << 38, PROT_READ | PROT_WRITE, ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0));
}
