// Makes many system calls in a form that rr can patch. Timers interrupt them, and some block.
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

enum { kWrites = 50000, kMessages = 50 };

static int there[2], back[2];

static long call(long number, long fd, void *data, long size) {
  long result;
  do {
    __asm__ volatile("syscall; cmp $-4095, %%rax" : "=a"(result) : "a"(number), "D"(fd), "S"(data), "d"(size) : "rcx", "r11", "cc", "memory");
  } while (result == -EINTR);
  return result;
}

static void on_alarm(int signal) { (void)signal; }

static void *add_one(void *unused) {
  for (int i = 0, value; i < kMessages; i++) {
    call(SYS_read, there[0], &value, sizeof value);
    value++;
    call(SYS_write, back[1], &value, sizeof value);
  }
  return unused;
}

int main(void) {
  pthread_t helper;
  if (pipe(there) || pipe(back) || pthread_create(&helper, NULL, add_one, NULL)) return 1;
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);

  int sink = open("/dev/null", O_WRONLY), value = 0;
  long written = 0;
  for (int i = 0; i < kWrites; i++) {
    written += call(SYS_write, sink, "ab", 2);
    if (i % (kWrites / kMessages)) continue;
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 100 + i % 700}}, NULL);
    call(SYS_write, there[1], &value, sizeof value);
    call(SYS_read, back[0], &value, sizeof value);
  }
  pthread_join(helper, NULL);
  printf("%ld %d\n", written, value);
}
