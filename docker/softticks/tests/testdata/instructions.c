// Instructions that the translator must rewrite, or must leave alone.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "work.h"

long cell = 5;
long zero;
long twice(long x) { return 2 * x; }
long (*pointer)(long) = twice;

static __attribute__((noinline)) void rip_relative(void) {
  long si = 1, di = 2, r11;
  __asm__ volatile("add cell(%%rip), %%rsi; add %%rdi, cell(%%rip); imul $3, cell(%%rip), %%rdi;"
                   "addq $0x1234, cell(%%rip); lea cell(%%rip), %%r11; mov (%%r11), %2"
                   : "+S"(si), "+D"(di), "=a"(r11) : : "r11", "memory", "cc");
  printf("rip-relative %ld %ld %ld\n", si, di, r11);
}

static __attribute__((noinline)) void indirect(void) {
  long result;
  __asm__ volatile("sub $128, %%rsp; mov $3, %%edi; call *pointer(%%rip); mov %%rax, %%rdi;"
                   "lea pointer(%%rip), %%r11; call *(%%r11); mov %%rax, %%rdi;"
                   "mov (%%r11), %%rdx; push %%rdx; call *(%%rsp); pop %%rdx;"
                   "lea 1f(%%rip), %%rcx; jmp *%%rcx; ud2; 1: add $128, %%rsp"
                   : "=a"(result) : : "rdi", "rcx", "rdx", "r11", "memory", "cc");
  printf("indirect %ld\n", result);
}

static __attribute__((noinline)) void counted_loops(void) {
  long sum = 0, n = 10;
  __asm__ volatile("1: add %%rcx, %0; loop 1b; jrcxz 2f; ud2; 2:" : "+r"(sum), "+c"(n) : : "cc");
  printf("loop %ld\n", sum);
}

static void flags_cross_branches(void) {
  long flags;
  __asm__ volatile("sub $128, %%rsp; mov $0x7f, %%al; add $1, %%al; jo 1f; 1: call 2f; jmp 3f; 2: ret;"
                   "3: pushf; pop %0; add $128, %%rsp" : "=a"(flags) : : "cc");
  printf("flags %#lx\n", flags & 0x9d5);
}

// AMD processors keep the address across a context switch only while an
// exception is pending, so this divides by zero with that exception unmasked.
static __attribute__((noinline)) void x87_address(void) {
  struct { unsigned words[3], ip; unsigned short cs, opcode; unsigned rest[2]; } environment;
  unsigned short control = 0x37b;
  unsigned long expected;
  __asm__ volatile("lea 1f(%%rip), %1; fldcw %2; fld1; 1: fidivl zero(%%rip); fnstenv %0; fninit"
                   : "=m"(environment), "=&r"(expected) : "m"(control));
  printf("x87 address %+d, opcode %#x\n", environment.ip - (unsigned)expected, environment.opcode);
}

// The `ret` is the last byte before unmapped memory.
static void generated_code(void) {
  unsigned char code[] = {0x85, 0xff, 0x74, 0x00, 0xb8, 0, 0, 0, 0, 0xc3};  // test; jz; mov eax, N; ret
  unsigned char* page = mmap(0, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  munmap(page + 4096, 4096);
  unsigned char* start = page + 4096 - sizeof code;
  for (int n = 0xca; n <= 0xce; n++) {
    code[5] = n;
    mprotect(page, 4096, PROT_READ | PROT_WRITE | (n > 0xcc ? PROT_EXEC : 0));
    memcpy(start, code, sizeof code);
    if (n <= 0xcc) mprotect(page, 4096, PROT_READ | PROT_EXEC);
    printf("generated %#x\n", ((int (*)(int))start)(n));
    if (n > 0xcc) {
      start[5] = 1;
      printf("patched %#x\n", ((int (*)(int))start)(n));
    }
  }
}

// A store changes the very next instruction, and later its kind.
static void self_modifying_code(void) {
  unsigned char code[] = {
      0x40, 0x88, 0x3d, 1, 0, 0, 0,  // mov [rip+1], dil
      0xb8, 0, 0, 0, 0,              // mov eax, N
      0x66, 0x90,                    // nop, then jz
      0xc3,
  };
  unsigned char* page = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, code, sizeof code);
  for (int n = 1; n <= 4; n++) {
    if (n == 3) memcpy(page + 12, "\x74\x00", 2);
    printf("modified %d\n", ((int (*)(int))page)(n));
  }
}

int main(void) {
  rip_relative();
  indirect();
  counted_loops();
  flags_cross_branches();
  x87_address();
  generated_code();
  self_modifying_code();
  printf("work %lx\n", work(1, 100));
}
