// The signal is let in only by the mask that epoll_pwait sets for the time being.
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>

static volatile int handled;
static void handle(int signal) { handled = signal; }

int main(void) {
  sigset_t all, none;
  sigfillset(&all);
  sigemptyset(&none);
  signal(SIGUSR1, handle);
  sigprocmask(SIG_BLOCK, &all, 0);
  raise(SIGUSR1);
  int result = epoll_pwait(epoll_create1(0), &(struct epoll_event){}, 1, -1, &none);
  printf("result %d, handled %d\n", result, handled);
}
