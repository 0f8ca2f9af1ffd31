// Threads, signals, system calls and string instructions, around words whose writes are known.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

volatile long counter, piped, turns;
char block[20000];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void mark(long n) { counter = n; }

// Falls into a block that is shorter than a jump up to its own jump.
void hop(long n);
__asm__(".globl hop, hop_short, hop_target; hop: test %rdi, %rdi; jz hop_target; hop_short: xor %eax, %eax; jmp hop_target; int3; hop_target: ret");

static void handle(int signal) { mark(-signal); }

static void* work(void* unused) {
  for (int i = 0; i < 1000; i++) {
    pthread_mutex_lock(&lock);
    mark(counter + 1);
    pthread_mutex_unlock(&lock);
    if (i % 100 == 0) sched_yield();
  }
  return unused;
}

int main(void) {
  pthread_t threads[2];
  int ends[2];
  long seven = 7;
  hop(1);
  mark(0);
  for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, work, NULL);
  for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
  memset(block, 1, sizeof block);
  if (pipe(ends) || write(ends[1], &seven, 8) != 8 || read(ends[0], (void*)&piped, 8) != 8) return 2;
  signal(SIGUSR1, handle);
  raise(SIGUSR1);
  for (long i = 1; i <= 3000000; i++) turns = i;
  mark(1);
  return 0;
}
