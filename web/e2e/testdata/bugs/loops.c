// Each mode loops for ever.
#include <string.h>
#include <unistd.h>

struct node {
  struct node* next;
  int key;
};

static volatile int ready;
static double level;

static int is_ready(void) { return ready; }

static int find(struct node* n, int key) {
  while (n) {
    if (n->key == key) return 1;
    n = n->next;
  }
  return 0;
}

int main(int argc, char** argv) {
  struct node ring[3] = {{&ring[1], 1}, {&ring[2], 2}, {&ring[0], 3}};
  if (!strcmp(argv[argc - 1], "ring")) return find(ring, 4);
  if (!strcmp(argv[argc - 1], "poll"))
    while (!is_ready()) usleep(20000);
  while (level >= 0) level += 1;  // the same general registers each turn
}
