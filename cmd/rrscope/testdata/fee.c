#include <assert.h>
#include <string.h>

int rate(const char *zone) {
  int percent = 0;
  int domestic = strcmp(zone, "US") == 0;
  if (domestic)
    percent = 10;
  return percent;
}

int total = 200;

int main(int argc, char **argv) {
  total -= rate(argv[argc - 1]);
  assert(total == 190);
}
