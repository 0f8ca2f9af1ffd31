// Each pair of functions hands data from one thread to another, by one way of ordering.
// The giver then writes late, which that does not order. So late races in every pair, and nothing else does.
#define _GNU_SOURCE
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

#define PUBLISH(word) __atomic_store_n(&(word), 1, __ATOMIC_RELEASE)
#define PEEK(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)

volatile long data, late;
int ready, ends[2], flag, futex_word;
atomic_int c11_flag;
pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
pthread_once_t once = PTHREAD_ONCE_INIT;
pthread_spinlock_t spinlock;
pthread_barrier_t barrier;
mtx_t c11_mutex;
sem_t semaphore;

__attribute__((noinline)) static void produce(void) { data++; }
__attribute__((noinline)) static void consume(void) { data++; }
__attribute__((noinline)) static void set_ready(void) { ready = 1; }
__attribute__((noinline)) static int is_ready(void) { return sched_yield(), ready; }

static void gives_mutex(void) { produce(); pthread_mutex_lock(&mutex); set_ready(); pthread_mutex_unlock(&mutex); late = 1; }
static void takes_mutex(void) { for (int go = 0; !go; sched_yield()) if (!pthread_mutex_trylock(&mutex)) go = is_ready(), pthread_mutex_unlock(&mutex); consume(); late = 2; }

static void gives_mtx(void) { produce(); mtx_lock(&c11_mutex); set_ready(); mtx_unlock(&c11_mutex); late = 1; }
static void takes_mtx(void) { for (int go = 0; !go; sched_yield()) mtx_lock(&c11_mutex), go = is_ready(), mtx_unlock(&c11_mutex); consume(); late = 2; }

static void gives_spinlock(void) { produce(); pthread_spin_lock(&spinlock); set_ready(); pthread_spin_unlock(&spinlock); late = 1; }
static void takes_spinlock(void) { for (int go = 0; !go; sched_yield()) pthread_spin_lock(&spinlock), go = ready, pthread_spin_unlock(&spinlock); consume(); late = 2; }

static void gives_rwlock(void) { produce(); pthread_rwlock_wrlock(&rwlock); set_ready(); pthread_rwlock_unlock(&rwlock); late = 1; }
static void takes_rwlock(void) { for (int go = 0; !go; sched_yield()) pthread_rwlock_rdlock(&rwlock), go = is_ready(), pthread_rwlock_unlock(&rwlock); consume(); late = 2; }

// Those who share a lock are not ordered by it.
static void gives_readers(void) { pthread_rwlock_rdlock(&rwlock); late = 1; pthread_rwlock_unlock(&rwlock); }
static void takes_readers(void) { pthread_rwlock_rdlock(&rwlock); late = 2; pthread_rwlock_unlock(&rwlock); }

static void gives_condition(void) { produce(); pthread_mutex_lock(&mutex); set_ready(); pthread_cond_signal(&changed); pthread_mutex_unlock(&mutex); late = 1; }
static void takes_condition(void) { pthread_mutex_lock(&mutex); while (!ready) pthread_cond_wait(&changed, &mutex); pthread_mutex_unlock(&mutex); consume(); late = 2; }

static void gives_semaphore(void) { produce(); sem_post(&semaphore); late = 1; }
static void takes_semaphore(void) { sem_wait(&semaphore); consume(); late = 2; }

static void gives_barrier(void) { produce(); pthread_barrier_wait(&barrier); pthread_barrier_wait(&barrier); produce(); pthread_barrier_wait(&barrier); late = 1; }
static void takes_barrier(void) { pthread_barrier_wait(&barrier); consume(); pthread_barrier_wait(&barrier); pthread_barrier_wait(&barrier); late = 2; }

static void gives_once(void) { pthread_once(&once, produce); late = data; }
static void takes_once(void) { pthread_once(&once, produce); late = data; }

static void gives_pipe(void) { produce(); if (write(ends[1], "x", 1) == 1) late = 1; }
static void takes_pipe(void) { char byte; if (read(ends[0], &byte, 1) == 1) consume(); late = 2; }

// Only the kernel orders these: the word is never written.
static void gives_futex(void) { produce(); while (syscall(SYS_futex, &futex_word, FUTEX_WAKE_PRIVATE, 1) < 1) sched_yield(); late = 1; }
static void takes_futex(void) { syscall(SYS_futex, &futex_word, FUTEX_WAIT_PRIVATE, 0, NULL); consume(); late = 2; }

static void gives_atomic(void) {
  produce();
  atomic_store_explicit(&c11_flag, 1, memory_order_release);
  late = 1;
}
static void takes_atomic(void) {
  while (!c11_flag) sched_yield();
  consume();
  late = 2;
}

static void gives_builtin(void) {
  produce();
  PUBLISH(flag);
  late = 1;
}
static void takes_builtin(void) {
  while (!PEEK(flag)) sched_yield();
  consume();
  late = 2;
}

// The allocator and stdio have locks of their own, which order nothing. A block that comes back is new memory.
static void churn(void) {
  for (int i = 0; i < 40; i++, sched_yield()) {
    void *blocks[2] = {malloc(5000), NULL};
    if (posix_memalign(&blocks[1], 128, 3000)) abort();
    for (int k = 0; k < 2; k++) *(volatile char *)memset(blocks[k], i, 3000) = 1, free(blocks[k]);
  }
  puts("churned");
}
static void gives_heap(void) { late = 1; churn(); }
static void takes_heap(void) { churn(); late = 2; }

static void *run(void *function) { return ((void (*)(void))function)(), NULL; }

#define PAIR(name) {#name, gives_##name, takes_##name}
static const struct { const char *name; void *gives, *takes; } pairs[] = {
    PAIR(mutex), PAIR(mtx),  PAIR(spinlock), PAIR(rwlock), PAIR(readers), PAIR(condition), PAIR(semaphore),
    PAIR(barrier), PAIR(once), PAIR(pipe), PAIR(futex), PAIR(atomic), PAIR(builtin), PAIR(heap)};

#ifdef __GLIBC__
#include <malloc.h>
__attribute__((constructor)) static void share_one_arena(void) { mallopt(M_ARENA_MAX, 1); }
#endif

int main(int argc, char **argv) {
  if (pipe(ends) || sem_init(&semaphore, 0, 0) || pthread_barrier_init(&barrier, NULL, 2) || pthread_spin_init(&spinlock, 0) || mtx_init(&c11_mutex, mtx_plain)) return 1;
  for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
    if (argc > 1 && *argv[1] && strcmp(argv[1], pairs[i].name)) continue;
    pthread_t giver, taker;
    data = ready = 0;
    pthread_create(&taker, NULL, run, pairs[i].takes);
    pthread_create(&giver, NULL, run, pairs[i].gives);
    pthread_join(giver, NULL);
    pthread_join(taker, NULL);
  }
}
