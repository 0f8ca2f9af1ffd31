// Makes system calls through libc's syscall(), which rr's buffer takes over in any glibc.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int ends[2], word, message;
long count;
struct timespec now;

static void* send_late(void* unused) {
  int value = 0x1234;
  usleep(30000);
  syscall(SYS_write, ends[1], &value, sizeof value);
  return unused;
}

static void read_words(void) {
  int values[] = {0x01010101, 0x02020202, 0x03030303};
  syscall(SYS_write, ends[1], values, sizeof values);
  for (int i = 0; i < 3; i++) count = syscall(SYS_read, ends[0], &word, sizeof word);  // reads
}

int main(void) {
  if (pipe(ends)) return 1;
  read_words();  // start
  pthread_t thread;
  pthread_create(&thread, NULL, send_late, NULL);
  syscall(SYS_read, ends[0], &message, sizeof message);  // blocks
  pthread_join(thread, NULL);
  clock_gettime(CLOCK_MONOTONIC, &now);  // clock
  if (fork() == 0) {                     // done
    read_words();
    _exit(0);
  }
  wait(NULL);
}
