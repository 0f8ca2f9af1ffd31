// Makes the calls that glibc 2.42 makes and rr 5.9 does not know, whatever libc it has.
#define _GNU_SOURCE
#include <asm/termbits.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static const char* outcome(long result) { return result < 0 ? strerrorname_np(errno) : "ok"; }

// The kernel keeps the arguments' registers, and inlined calls rely on that.
static long inline_ioctl(long fd, long request, void* argument) {
  long result = SYS_ioctl, kept_request = request;
  void* kept_argument = argument;
  asm volatile("syscall" : "+a"(result), "+S"(kept_request), "+d"(kept_argument) : "D"(fd) : "rcx", "r11", "memory");
  if (kept_request != request || kept_argument != argument) abort();
  return result;
}

static void terminal(void) {
  int master = posix_openpt(O_RDWR | O_NOCTTY), ends[2];
  if (master < 0 || unlockpt(master) || pipe(ends)) abort();
  int tty = open(ptsname(master), O_RDWR | O_NOCTTY);
  struct termios2 settings = {0};
  printf("pipe %s\n", outcome(ioctl(ends[0], TCGETS2, &settings)));
  printf("closed %s\n", outcome(ioctl(99, TCGETS2, &settings)));
  printf("null %s\n", outcome(ioctl(tty, TCGETS2, NULL)));
  printf("get %s\n", outcome(ioctl(tty, TCGETS2, &settings)));
  printf("set pipe %s\n", outcome(ioctl(ends[0], TCSETS2, &settings)));
  const unsigned long setters[] = {TCSETS2, TCSETSW2, TCSETSF2};
  for (int i = 0; i < 3; i++) {
    settings.c_lflag ^= ECHO;
    settings.c_cflag = (settings.c_cflag & ~CBAUD) | BOTHER;
    settings.c_ispeed = settings.c_ospeed = 12345 + i;
    printf("set %s", outcome(ioctl(tty, setters[i], &settings)));
    struct {
      struct termios2 settings;
      int after;
    } got = {.after = 7};
    long result = inline_ioctl(tty, TCGETS2, &got);
    printf(", get %ld, echo %d, speed %u, then %d\n", result, !!(got.settings.c_lflag & ECHO), got.settings.c_ospeed, got.after);
  }
}

static void refused(void) {
  char* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  printf("install %s\n", outcome(madvise(page, 4096, 102)));
  page[0] = 1;
  printf("remove %s\n", outcome(madvise(page, 4096, 103)));
  printf("dontneed %s", outcome(madvise(page, 4096, MADV_DONTNEED)));
  printf(" %d\n", page[0]);
  for (int i = 0; i < 2; i++) printf("mseal %s\n", outcome(syscall(SYS_mseal, page, 4096, 0)));
  printf("preadv2 %s\n", outcome(preadv2(open("/dev/zero", O_RDONLY), &(struct iovec){page, 1}, 1, 0, 0)));
}

int main(int argc, char** argv) {
  if (argc == 2 && !strcmp(argv[1], "terminal")) {
    terminal();
  } else {
    refused();
  }
}
