// Fails in the way that its argument names.
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct task {
  const char* name;
  void (*run)(int);
  int budget;
};

static void set_up(struct task* task) {
  task->name = NULL;
  task->run = NULL;
  task->budget = -5;
}

static void assertion(struct task* task) { assert(task->name == NULL && task->budget >= 0); }

static void gives_up(struct task* task) {
  if (task->budget < 0) {
    fprintf(stderr, "no budget\n");
    abort();
  }
}

static void die(const char* why) {
  fprintf(stderr, "fatal: %s\n", why);
  exit(3);
}

static void exits(struct task* task) {
  if (task->budget < 0) die("over budget");
}

static void null_call(struct task* task) { task->run(1); }

static void null_string(struct task* task) { printf("%zu\n", strlen(task->name)); }

static void null_copy(struct task* task) {
  char copy[64];
  size_t size = 40;
  memcpy(copy, task->name, size);
  puts(copy);
}

static void read_only(struct task* task) {
  char* title = "draft";
  title[0] = 'D' + task->budget;
}

static void wild_index(struct task* task) {
  static int counts[8];
  long slot = task->budget * 100000000L;
  counts[slot]++;
}

static int descend(int n) { return n == 0 ? 0 : 1 + descend(n - 2); }
static void recursion(struct task* task) { descend(task->budget); }

static void on_fault(int number) {
  signal(number, SIG_DFL);
  raise(number);
}

static void handled(struct task* task) {
  signal(SIGSEGV, on_fault);
  putchar(task->name[1]);
}

static void on_fault_exit(int number) { _exit(number); }

static void handled_exit(struct task* task) {
  signal(SIGSEGV, on_fault_exit);
  putchar(task->name[2]);
}

static void grandchild(struct task* task) {
  for (int generation = 0; generation < 2; generation++) {
    if (fork() != 0) {
      wait(NULL);
      exit(0);
    }
  }
  putchar(task->name[3]);
}

static void overrun(struct task* task) {
  char* first = malloc(24);
  char* second = malloc(24);
  memset(first, 'x', 27 - task->budget);
  free(second);
}

static void overrun_top(struct task* task) {
  char* last = malloc(24);
  memset(last, 'y', 27 - task->budget);
  free(malloc(5000));
}

static void print_initial(struct task* task) { putchar(task->name[0]); }

static void recycled(struct task* task) {
  free(memset(malloc(sizeof *task), 'z', sizeof *task));
  struct task* copy = malloc(sizeof *copy);
  copy->budget = task->budget;
  print_initial(copy);
}

static void killed(struct task* task) { kill(getpid(), SIGKILL + task->budget + 5); }

static void spins(struct task* task) {
  while (task->budget != 0) task->budget -= 2;
}

static void sleeps(struct task* task) {
  while (task->budget < 0) sleep(100);
}

static void reads(struct task* task) {
  int ends[2];
  if (pipe(ends) == 0) task->budget = read(ends[0], ends, 1);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t ready = PTHREAD_COND_INITIALIZER;

static void* consume(void* task) {
  pthread_mutex_lock(&lock);
  pthread_cond_wait(&ready, &lock);
  return task;
}

static void joins(struct task* task) {
  pthread_t consumer;
  pthread_create(&consumer, NULL, consume, task);
  pthread_join(consumer, NULL);
}

static void relocks(struct task* task) {
  for (int i = task->budget; i < 0; i++) pthread_mutex_lock(&lock);
}

static void* forget(void* task) {
  pthread_mutex_lock(&lock);
  return task;
}

static void abandoned(struct task* task) {
  pthread_t holder;
  pthread_create(&holder, NULL, forget, task);
  pthread_join(holder, NULL);
  pthread_mutex_lock(&lock);  // for ever
}

int main(int argc, char** argv) {
  struct task task;
  set_up(&task);
#define MODE(name) if (argc > 1 && strcmp(argv[1], #name) == 0) name(&task);
  MODE(assertion) MODE(gives_up) MODE(exits) MODE(null_call) MODE(null_string) MODE(null_copy) MODE(read_only)
  MODE(wild_index) MODE(recursion) MODE(handled) MODE(handled_exit) MODE(grandchild) MODE(overrun) MODE(overrun_top)
  MODE(recycled) MODE(killed) MODE(spins) MODE(sleeps) MODE(reads) MODE(joins) MODE(relocks) MODE(abandoned)
  if (argc > 1 && task.budget < 0) {
    return 1;
  }
  return 0;
}
