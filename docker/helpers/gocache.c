// Go's GOCACHEPROG: it joins its standard streams to the service, which keeps the cache.
// app/internal/runners/gocache.go is the other end.
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static void copy(int from, int to) {
  static char data[1 << 16];
  for (ssize_t size; (size = read(from, data, sizeof data)) > 0;) {
    if (write(to, data, size) != size) return;
  }
}

int main(void) {
  struct sockaddr_un address = {AF_UNIX, "/run/rrscope/hook/gocache"};
  int service = socket(AF_UNIX, SOCK_STREAM, 0);
  if (service < 0 || connect(service, (struct sockaddr *)&address, sizeof address)) {
    perror("rrscope: cannot reach Go's build cache");
    return 1;
  }
  if (fork() == 0) {
    close(STDOUT_FILENO);
    copy(STDIN_FILENO, service);
    shutdown(service, SHUT_WR);
  } else {
    copy(service, STDOUT_FILENO);
  }
}
