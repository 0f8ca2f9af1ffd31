// become UID GID COMMAND... runs a command as an ordinary user who keeps only CAP_DAC_OVERRIDE.
// It reads no file and loads no library, so the sandbox's root cannot influence it.
#define _GNU_SOURCE
#include <grp.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static void must(long result, const char *what) {
  if (result == 0) return;
  fprintf(stderr, "become: %s: %m\n", what);
  exit(126);
}

int main(int argc, char **argv) {
  if (argc < 4) return 126;
  uid_t uid = strtoul(argv[1], NULL, 10);
  gid_t gid = strtoul(argv[2], NULL, 10);
  must(prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP), "keep capabilities");
  for (int cap = 0; prctl(PR_CAPBSET_READ, cap) >= 0; cap++) {
    if (cap != CAP_DAC_OVERRIDE) must(prctl(PR_CAPBSET_DROP, cap), "narrow the bounding set");
  }
  must(setgroups(0, NULL), "leave the groups");
  must(setresgid(gid, gid, gid), "set the group");
  must(setresuid(uid, uid, uid), "set the user");

  const unsigned kept = 1u << CAP_DAC_OVERRIDE;
  struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  struct __user_cap_data_struct sets[2] = {{.effective = kept, .permitted = kept, .inheritable = kept}};
  must(syscall(SYS_capset, &header, sets), "drop capabilities");
  must(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_DAC_OVERRIDE, 0, 0), "pass the capability on");
  must(execv(argv[3], argv + 3), argv[3]);
}
