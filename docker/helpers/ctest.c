// Preloaded into a command that runs ctest, which has no setting for a program to run its tests through.
// In ctest itself, and nowhere else, it puts the record helper before each program that is started.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

static char helper[] = "/run/rrscope/helpers/record";

static int in_ctest(void) { return strcmp(program_invocation_short_name, "ctest") == 0; }

static int count(char *const argv[]) {
  int n = 0;
  while (argv[n]) n++;
  return n;
}

// Room for count(argv) + 2 is needed.
static char **behind_helper(char **room, const char *file, char *const argv[]) {
  room[0] = helper;
  memcpy(room + 1, argv, (count(argv) + 1) * sizeof *argv);
  room[1] = (char *)file;
  return room;
}

int execvp(const char *file, char *const argv[]) {
  __typeof__(execvp) *real = dlsym(RTLD_NEXT, "execvp");
  if (!in_ctest()) return real(file, argv);
  char *room[count(argv) + 2];
  return real(helper, behind_helper(room, file, argv));
}
