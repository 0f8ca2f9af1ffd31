// Usage: timer SIGNALS ROUNDS. Timer signals land anywhere in the work.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#include "work.h"

static volatile int signals;
static void count(int signal) { signals += signal == SIGALRM; }

int main(int argc, char** argv) {
  signal(SIGALRM, count);
  sigset_t alarm, none;
  sigemptyset(&none);
  sigemptyset(&alarm);
  sigaddset(&alarm, SIGALRM);
  uint64_t x = argc;
  for (int i = 0; i < atoi(argv[1]); i++) {
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 30 + i * 7 % 150}, 0);
    x = work(x, atol(argv[2]));
    sigprocmask(SIG_BLOCK, &alarm, 0);
    while (signals <= i) sigsuspend(&none);
    sigprocmask(SIG_UNBLOCK, &alarm, 0);
  }
  printf("%d signals, result %lx\n", signals, x);
}
