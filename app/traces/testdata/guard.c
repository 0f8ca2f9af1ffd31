// Makes a system call that rr 5.9 cannot record, and that softticks does not guard it from.
#include <sys/syscall.h>
#include <unistd.h>

int main(void) { return syscall(SYS_process_madvise, -1, 0, 0, 0, 0) ? 9 : 0; }
