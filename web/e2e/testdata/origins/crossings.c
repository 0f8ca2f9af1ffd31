// Values that other processes, or the kernel, put in memory.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static void* map(int flags, int fd) { return mmap(NULL, 4096, PROT_READ | PROT_WRITE, flags | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0); }

struct reply {
  int status, balance;
};

int balances[] = {100, 200, 300};
long borrowed;

static void apply_fee(int account, int fee) {
  balances[account] -= fee * 2;  // the fee
}

static void serve(int listener, int fee) {
  apply_fee(2, fee);
  int client = accept(listener, NULL, NULL), account;
  while (read(client, &account, sizeof account) == sizeof account) {
    struct reply r = {0, balances[account]};
    struct iovec parts[] = {{&r.status, sizeof r.status}, {&r.balance, sizeof r.balance}};
    if (writev(client, parts, 2) < 0) break;
  }
  _exit(0);
}

static int ask_server(int fee) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(listener, (void*)&address, size) || listen(listener, 1) || getsockname(listener, (void*)&address, &size)) abort();
  if (fork() == 0) serve(listener, fee);
  int server = socket(AF_INET, SOCK_STREAM, 0);
  if (connect(server, (void*)&address, size)) abort();
  struct reply r;
  for (int account = 0; account < 3; account++) {
    if (write(server, &account, sizeof account) < 0 || recv(server, &r, sizeof r, MSG_WAITALL) < 0) abort();
  }
  close(server);
  wait(NULL);
  return r.balance;
}

static void save(const char* name, int value) {
  FILE* file = fopen(name, "w");
  fwrite(&value, sizeof value, 1, file);
  fclose(file);
}

static int load(const char* name) {
  int value = 0;
  FILE* file = fopen(name, "r");
  if (fread(&value, sizeof value, 1, file) != 1) abort();  // loads
  fclose(file);
  return value;
}

int main(int argc, char** argv) {
  (void)argv;
  long* shared = map(MAP_SHARED, -1);
  shared[0] = 100;
  shared[1] = 1;
  if (fork() == 0) {
    shared[0] = -42;  // in the child
    shared[1] = 2;
    _exit(0);
  }
  wait(NULL);
  shared[1] = 2;  // in the parent

  borrowed = 5;
  if (vfork() == 0) {
    borrowed = -43;  // after vfork
    _exit(0);
  }
  wait(NULL);

  long* discarded = map(MAP_PRIVATE, -1);
  *discarded = 7;
  madvise(discarded, 4096, MADV_DONTNEED);

  int fd = open("mapped", O_RDWR | O_CREAT | O_TRUNC, 0600);
  if (ftruncate(fd, 4096)) abort();
  long* mapped = map(MAP_SHARED, fd);
  mapped[2] = 9;
  long patch[] = {0, 0};
  patch[1] = -44;  // the patch
  if (pwrite(fd, patch, sizeof patch, 8) < 0) abort();

  long* grown = NULL;
  for (size_t i = 0, room = 0; i < 100000; i++) {
    if (i == room) grown = realloc(grown, (room = room ? room * 2 : 16) * sizeof *grown);
    grown[i] = 1;
    if (i == 20000) grown[i] = -1;  // before it moved
  }

  save("wanted", 77);  // the wanted file
  save("other", 77);
  int stored = load("wanted");
  int balance = ask_server(argc + 4);
  return stored + balance == 0;  // done
}
