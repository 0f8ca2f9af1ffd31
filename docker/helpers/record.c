// record PROGRAM ARGS... stands in for a program that cargo, go or ctest would run.
// It has the service record that program, prints its output, and ends as it ended.
// app/internal/runners/hook.go is the other end, and describes the messages.
#define _GNU_SOURCE
#include <dirent.h>
#include <limits.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static _Noreturn void die(const char *what) {
  fprintf(stderr, "rrscope: cannot %s: %m\n", what);
  exit(126);
}

static void send_stdin(int service) {
  char byte = 0;
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
  struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1}, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  *CMSG_FIRSTHDR(&message) = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  if (sendmsg(service, &message, 0) != 1) die("pass on standard input");  // the zeroes name descriptor 0
}

static void send_list(FILE *service, char **items) {
  int count = 0;
  while (items[count]) count++;
  fprintf(service, "%d%c", count, 0);
  for (; *items; items++) fwrite(*items, strlen(*items) + 1, 1, service);
}

// Returns the log that the parent has open if it is ctest, or else NULL.
static char *ctest_log(void) {
  static char path[PATH_MAX];
  snprintf(path, sizeof path, "/proc/%d/fd", getppid());
  DIR *fds = opendir(path);
  for (struct dirent *fd; fds && (fd = readdir(fds));) {
    ssize_t size = readlinkat(dirfd(fds), fd->d_name, path, sizeof path - 1);
    path[size < 0 ? 0 : size] = 0;
    if (strstr(path, "/Testing/Temporary/LastTest")) return path;
  }
  return NULL;
}

// Copies the program's output, and returns its exit code or minus its signal.
static int relay(FILE *service) {
  static char text[1 << 16];
  int32_t size, status;
  while (fread(&size, sizeof size, 1, service) == 1) {
    if (size == 0 && fread(&status, sizeof status, 1, service) == 1) return status;
    if (size <= 0 || size > (int32_t)sizeof text || fread(text, size, 1, service) != 1) break;
    fwrite(text, size, 1, stdout);
    fflush(stdout);
  }
  die("hear from the service");
}

int main(int argc, char **argv) {
  (void)argc;
  struct sockaddr_un address = {AF_UNIX, "/run/rrscope/hook/record"};
  int service = socket(AF_UNIX, SOCK_STREAM, 0);
  if (service < 0 || connect(service, (struct sockaddr *)&address, sizeof address)) die("reach the service");
  char *paths[] = {get_current_dir_name(), ctest_log(), NULL};
  if (!paths[0]) die("find the working directory");
  send_stdin(service);
  FILE *out = fdopen(service, "w");
  send_list(out, paths);
  send_list(out, argv + 1);
  send_list(out, environ);
  if (fflush(out)) die("send the command");

  int status = relay(fdopen(service, "r"));
  if (status >= 0) return status;
  signal(-status, SIG_DFL);
  raise(-status);
  return 128 - status;
}
