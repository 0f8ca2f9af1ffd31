// Blocks and unblocks signals through syscall(), which rr's buffer takes over in any glibc.
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static volatile sig_atomic_t handled;

static void handle(int signal) { handled += signal; }

static unsigned long swap_mask(unsigned long mask) {
  unsigned long old;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &old, sizeof mask);
  return old;
}

int main(void) {
  const unsigned long mask = 1 << (SIGTRAP - 1) | 1 << (SIGBUS - 1) | 1 << (SIGUSR1 - 1);
  signal(SIGUSR1, handle);
  signal(SIGTRAP, handle);
  for (int i = 0; i < 3; i++) {
    swap_mask(mask);
    kill(getpid(), SIGUSR1);
    int while_blocked = handled;
    unsigned long old = swap_mask(0);
    kill(getpid(), SIGTRAP);
    printf("%lx %d %d\n", old, while_blocked, handled);
  }
}
