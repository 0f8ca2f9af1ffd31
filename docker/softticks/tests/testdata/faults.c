// Each fault must arrive at the program's own instruction, with its registers.
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <ucontext.h>

const long constant = 1;

// rbx holds the faulting instruction's address, r12 the stack pointer there and
// r13 the place to go on from.
static void report(int signal, siginfo_t* info, void* context) {
  greg_t* r = ((ucontext_t*)context)->uc_mcontext.gregs;
  printf("signal %d code %d: rip%+lld rsp%+lld r11=%llx rcx=%llx rdx=%llx rsi=%llx\n", signal, info->si_code,
         r[REG_RIP] - r[REG_RBX], r[REG_RSP] - r[REG_R12], r[REG_R11], r[REG_RCX], r[REG_RDX], r[REG_RSI]);
  r[REG_RIP] = r[REG_R13];
  r[REG_RSP] = r[REG_R14];
}

#define FAULT(setup, instruction)                                                                     \
  __asm__ volatile("mov %%rsp, %%r14; sub $128, %%rsp; mov $11, %%r11; mov $1, %%ecx; mov $2, %%edx;" \
                   "mov $6, %%esi; lea 1f(%%rip), %%rbx; lea 2f(%%rip), %%r13;" setup                 \
                   "; mov %%rsp, %%r12; 1: " instruction "; 2:"                                       \
                   : : : "rax", "rbx", "rcx", "rdx", "rsi", "r11", "r12", "r13", "r14", "memory", "cc")

int main(void) {
  struct sigaction action = {.sa_sigaction = report, .sa_flags = SA_SIGINFO};
  int signals[] = {SIGSEGV, SIGFPE, SIGILL, SIGTRAP, SIGBUS};
  for (int i = 0; i < 5; i++) sigaction(signals[i], &action, 0);
  FAULT("", "mov (%%r11), %%rax; test %%eax, %%eax; jz 2f");
  FAULT("", "movq $0, constant(%%rip)");
  FAULT("xor %%eax, %%eax", "div %%rax");
  FAULT("", "ud2");
  FAULT("", "int3");
  FAULT("", "call *(%%r11)");
  FAULT("xor %%eax, %%eax; xor %%ebx, %%ebx", "call *%%rax");
  FAULT("mov $0x4141414141414141, %%rax", "jmp *%%rax");
  FAULT("mov $0x4141414141414141, %%rax", "call *%%rax");
  FAULT("mov $0x4141414141414141, %%rax; push %%rax", "ret");

  // softticks' own traps must not cost the program its blocked signals' handlers.
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, 0);
  printf("%.1f\n", 1.5);
  sigprocmask(SIG_UNBLOCK, &all, 0);
  FAULT("", "int3");
}
