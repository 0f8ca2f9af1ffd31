// Only a score of exactly 40 gets the wrong points.
#include <stdio.h>

static int points(int score) {
  int weight = 1;
  if (score >= 40) {  // should be >
    weight = 2;
  }
  return weight * (score / 2 - 4);
}

int main(int argc, char** argv) {
  (void)argv;
  printf("points %d\n", points(argc * 10));
}
