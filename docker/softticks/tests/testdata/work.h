// A computation that runs through every kind of translated instruction, and
// whose result changes if any register is disturbed on the way.
#include <stdint.h>

static uint64_t state = 1;

static __attribute__((noinline)) uint64_t odd(uint64_t x) { return x * 3 + state; }
static __attribute__((noinline)) uint64_t even(uint64_t x) { return x / 2 ^ state++; }
static uint64_t (*volatile steps[])(uint64_t) = {even, odd};

static uint64_t work(uint64_t x, long rounds) {
  while (rounds--) {
    x = steps[x & 1](x);
    register uint64_t r11 __asm__("r11") = x;
    __asm__ volatile("rol $7, %0; test $4, %0; jz 1f; add %1, %0; 1: adc $1, %0" : "+r"(r11) : "m"(state) : "cc");
    x = r11;
  }
  return x;
}
