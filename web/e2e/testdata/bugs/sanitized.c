// Does what its argument names, for a sanitizer to report.
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static int hits;

static void* count(void* unused) {
  hits++;
  return unused;
}

int main(int argc, char** argv) {
  int* cells = calloc(4, sizeof *cells);
  int last = argc + 2;
  int largest = INT_MAX;
  if (strcmp(argv[1], "overflow") == 0) cells[last] = 1;
  if (strcmp(argv[1], "signed") == 0) largest += last;
  if (strcmp(argv[1], "race") == 0) {
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, count, NULL);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
  }
  free(cells);
  if (strcmp(argv[1], "freed") == 0) return cells[1];
  return largest == 0;
}
