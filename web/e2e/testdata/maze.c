// Every kind of place that a moment can be in: hot loops, threads, libc, string
// instructions, system calls, signal handlers, a forked child and a second exec.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile long sink;
static char block[1 << 16];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void leaf(void) { __asm__ volatile(""); }

// The two calls of leaf have the same registers, event and ticks.
static void twins(void) {
  leaf();
  leaf();
}

static void fill(int byte) {
  char* to = block;
  unsigned long count = sizeof block;
  __asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(byte) : "memory");
}

static void on_signal(int number) { sink += number; }

static void spin(long turns) {
  for (long i = 0; i < turns; i++) sink += i;
}

static void lap(int number) {
  char text[64];
  twins();
  snprintf(text, sizeof text, "lap %d\n", number);
  pthread_mutex_lock(&lock);
  if (write(1, text, strlen(text)) < 0) abort();
  pthread_mutex_unlock(&lock);
  free(malloc(100 + number));
  fill(number + 1);
  spin(number % 2 ? 1500000 : 50);
  usleep(100);
}

static void* laps(void* unused) {
  for (int i = 0; i < 4; i++) lap(i);
  raise(SIGUSR1);
  return unused;
}

int main(int argc, char** argv) {
  signal(SIGUSR1, on_signal);
  if (argc > 1) return laps(NULL) != NULL;
  pid_t child = fork();
  if (child == 0) _exit(laps(NULL) != NULL);
  pthread_t threads[2];
  for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, laps, NULL);
  laps(NULL);
  for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
  waitpid(child, NULL, 0);
  execl(argv[0], argv[0], "again", NULL);
  return 1;
}
