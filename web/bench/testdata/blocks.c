// Each turn allocates a message, fills it, adds its checksum to a total, and frees it.
#include <stdio.h>
#include <stdlib.h>
struct message {
  long id;
  unsigned char text[24];
};
long total;
static struct message *make(long id) {
  struct message *m = malloc(sizeof *m);
  m->id = id;
  for (int i = 0; i < 24; i++) m->text[i] = id >> i;
  return m;
}
static long checksum(const struct message *m) {
  long sum = 0;
  for (int i = 0; i < 24; i++) sum += m->text[i];
  return sum;
}
int main(int argc, char **argv) {
  if (argc < 2) return 2;
  struct message *m = NULL;
  for (long i = 0, n = atol(argv[1]); i < n; i++) {
    m = make(i);
    total += checksum(m);
    free(m);
  }
  abort();
}
