// Usage: random COUNT. Draws that many values with RDRAND, and a few in its other forms.
#pragma GCC target("rdrnd", "rdseed")
#include <immintrin.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

unsigned long long drawn;

// Every call has the same registers, as a test for a stuck generator may.
__attribute__((noinline)) void draw(void) {
  asm volatile("xor %%r11d, %%r11d; 1: rdrand %%r11; jnc 1b; mov %%r11, %0" : "=m"(drawn) : : "r11", "cc");
}

int main(int argc, char** argv) {
  unsigned long long ones = 0, zeros = 0, previous = 0, narrow = -1, half = -1, seed;
  for (int left = argc == 2 ? atoi(argv[1]) : 0; left > 0; left--) {
    draw();
    if (drawn == previous) return 1;
    previous = drawn;
    ones |= drawn;
    zeros |= ~drawn;
  }
  if (~ones || ~zeros) return 2;
  asm volatile("rdrand %w0; rdrand %k1" : "+r"(narrow), "+r"(half) : : "cc");
  if (~narrow >> 16 || half >> 32) return 3;
  pid_t child = fork();
  if (child) wait(NULL);
  while (!_rdseed64_step(&seed)) {
  }
  printf("%lld %lld %lld %lld\n", seed, drawn, narrow, half);
}
