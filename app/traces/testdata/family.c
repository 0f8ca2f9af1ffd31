// A child crashes without an exec; then a thread other than the leader execs.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static void* replace(void* unused) {
  execl("/bin/sh", "sh", "-c", "echo replaced; exit 3", "two words", "", "line\nbreak", (char*)0);
  return unused;
}

int main(void) {
  if (fork() == 0) *(volatile int*)8 = 1;
  wait(0);
  pthread_t thread;
  pthread_create(&thread, 0, replace, 0);
  pthread_join(thread, 0);
}
