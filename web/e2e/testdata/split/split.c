#include <stdlib.h>

#include "job.h"

int main(int argc, char **argv) {
  (void)argv;
  struct job j = {NULL, argc + 41};
  finish(&j);
  return j.number;
}
