// Writes to stdout and stderr in every way that could mislead a reader of its output.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static void say(int fd, const char* text) { write(fd, text, strlen(text)); }

static void* speak(void* unused) {
  say(1, "thread\n");
  return unused;
}

int main(void) {
  say(1, "out\n");
  say(2, "err \xff\n");
  for (int event = 0; event < 1000; event++) printf("[rr %d %d]", getpid(), event);
  fflush(stdout);
  writev(1, (struct iovec[]){{"a", 1}, {"b\n", 2}}, 2);
  say(1, "");
  pthread_t thread;
  pthread_create(&thread, 0, speak, 0);
  pthread_join(thread, 0);

  int kept = fcntl(2, F_DUPFD_CLOEXEC, 9);
  if (fork() == 0) {
    dup2(open("/dev/null", O_WRONLY), 1);
    say(1, "redirected\n");
    say(kept, "child\n");
    execl("/bin/sh", "sh", "-c", "exec 9>/dev/null; echo hidden >&9; echo exec >&2", (char*)0);
  }
  wait(0);
  close(kept);
  say(fcntl(open("/dev/null", O_WRONLY), F_DUPFD, 9), "reused\n");
  static char large[1500000];
  memset(large, 'x', sizeof large);
  write(1, large, sizeof large);
}
