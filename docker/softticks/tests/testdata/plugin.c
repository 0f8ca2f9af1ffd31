int answer(int n) {
  int sum = 0;
  for (volatile int i = 0; i < n; i++) sum += FACTOR;
  return sum;
}
