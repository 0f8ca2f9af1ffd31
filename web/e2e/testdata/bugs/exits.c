// Ways of exiting with an error. The argument picks one.
#include <linux/io_uring.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void *idle(void *unused) {
  while (pause()) continue;
  return unused;
}

static void *quit(void *unused) {
  exit(4);
  return unused;
}

static void say(const char *words) { fprintf(stderr, "%s\n", words); }

int main(int argc, char **argv) {
  const char *mode = argv[argc - 1];
  pthread_t thread;
  if (!strcmp(mode, "from_main")) {
    pthread_create(&thread, NULL, idle, NULL);
    sched_yield();
    exit(3);
  }
  if (!strcmp(mode, "from_thread")) {
    pthread_create(&thread, NULL, quit, NULL);
    idle(NULL);
  }
  if (!strcmp(mode, "ring")) {
    struct io_uring_params params = {0};
    if (syscall(SYS_io_uring_setup, 8, &params) < 0) return 2;
  }
  say("bad input");
  return 1;
}
