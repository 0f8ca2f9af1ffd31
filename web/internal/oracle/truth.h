// What every generated program uses to write down its own course. It is C and C++ alike.
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define INLINE static inline __attribute__((always_inline))

// The compiler must finish the writes before this, and may assume nothing about memory after it.
#define BARRIER() __asm__ volatile("" ::: "memory")

enum { MAX_FACTS = 1 << 14, MAX_NUMBERS = 11 };

static struct fact {
  char kind;
  int thread, count;
  double numbers[MAX_NUMBERS];
} facts[MAX_FACTS];
static int fact_count;

static __thread int this_thread = 1;
static __thread int last_call;
__thread int catching;
__thread jmp_buf *landing;

static pthread_mutex_t writing = PTHREAD_MUTEX_INITIALIZER;
volatile sig_atomic_t rung;
int pipe_ends[2];
char letters[8] = "aabbc";
__thread volatile size_t spanned;  // or the compiler could drop a call whose result is not used

// fact stores count doubles, and returns the fact's number.
static NOINLINE int fact(char kind, int count, ...) {
  BARRIER();
  int number = __atomic_fetch_add(&fact_count, 1, __ATOMIC_SEQ_CST);
  if (number >= MAX_FACTS || count > MAX_NUMBERS) abort();
  struct fact *f = &facts[number];
  f->kind = kind, f->thread = this_thread, f->count = count;
  va_list numbers;
  va_start(numbers, count);
  for (int i = 0; i < count; i++) f->numbers[i] = va_arg(numbers, double);
  va_end(numbers);
  return number;
}

// One thread at a time writes a variable and says so, which keeps the facts in the order of the writes.
NOINLINE void begin_write(void) { pthread_mutex_lock(&writing); }
NOINLINE void end_write(void) { pthread_mutex_unlock(&writing); }

NOINLINE unsigned long mix(unsigned long s) {
  BARRIER();
  s = (s ^ s >> 29) * 0xbf58476d1ce4e5b9 + 1;
  return s ^ s >> 32;
}

NOINLINE void ring_soon(void) {
  struct itimerval once = {{0, 0}, {0, 500}};
  rung = 0;
  setitimer(ITIMER_REAL, &once, NULL);
}

NOINLINE void handle(int number, void (*handler)(int)) {
  struct sigaction action;
  memset(&action, 0, sizeof action);
  action.sa_handler = handler;
  sigaction(number, &action, NULL);
}

// The checker asks its questions here.
NOINLINE int done(const char *path) {
  FILE *out = fopen(path, "w");
  for (int i = 0; i < fact_count; i++) {
    fprintf(out, "%c %d", facts[i].kind, facts[i].thread);
    for (int j = 0; j < facts[i].count; j++) fprintf(out, " %.17g", facts[i].numbers[j]);
    fputc('\n', out);
  }
  return fclose(out);
}
