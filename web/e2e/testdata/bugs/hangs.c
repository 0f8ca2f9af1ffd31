// Each mode hangs in another way.
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t ready = PTHREAD_COND_INITIALIZER;
static sem_t started;

static void *reads_table(void *unused) {
  pthread_rwlock_rdlock(&table);  // keeps reading
  sem_post(&started);
  pthread_mutex_lock(&ledger);
  return unused;
}

static void *signals(void *unused) {
  pthread_cond_signal(&ready);  // too early
  return unused;
}

int main(int argc, char **argv) {
  const char *mode = argv[argc - 1];
  pthread_t other;
  sem_init(&started, 0, 0);
  pthread_mutex_lock(&ledger);
  if (!strcmp(mode, "rwlock")) {
    pthread_create(&other, NULL, reads_table, NULL);
    sem_wait(&started);
    pthread_rwlock_rdlock(&table);
    pthread_rwlock_unlock(&table);
    pthread_rwlock_wrlock(&table);
  } else if (!strcmp(mode, "wakeup")) {
    pthread_create(&other, NULL, signals, NULL);
    pthread_join(other, NULL);
    pthread_cond_wait(&ready, &ledger);
  } else {
    int ends[2];
    char byte;
    if (pipe(ends)) return 1;
    if (!fork()) {
      close(ends[1]);
      _exit(read(ends[0], &byte, 1));  // never sees the end
    }
    wait(NULL);
  }
}
