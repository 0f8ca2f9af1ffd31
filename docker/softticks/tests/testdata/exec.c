// Usage: exec N [count]. Runs itself N more times. With `count`, it then reports
// how many code caches its parent, rr, still maps.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char** argv) {
  char text[512];
  int left = atoi(argv[1]);
  if (left) {
    sprintf(text, "%d", left - 1);
    return execl(argv[0], argv[0], text, argv[2], NULL);
  }
  if (argc < 3) return puts("done") < 0;
  sprintf(text, "/proc/%d/maps", getppid());
  FILE* maps = fopen(text, "r");
  int caches = 0;
  while (fgets(text, sizeof text, maps)) caches += strstr(text, "/memfd: ") != NULL;
  printf("%d\n", caches);
}
