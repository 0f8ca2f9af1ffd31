// Runs for long enough to be interrupted, in either direction.
volatile long turns;

void turn(long i) { turns = i; }

int main(void) {
  for (long i = 0; i < 20000000; i++) turn(i);
  return 0;  // done
}
