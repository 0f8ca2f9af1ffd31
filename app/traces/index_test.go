package traces

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rrscope/rrscope/app/rrtrace"
)

func TestIndexFollowsForksThreadsAndExecs(t *testing.T) {
	l := newLibrary(t)
	program := build(t, l, "family.c")
	recording, trace := record(t, l, RecordRequest{Command: []string{"./family", "a b"}})
	index := must(trace.Index())
	if len(index.Processes) != 2 || index.Duration <= 0 {
		t.Fatalf("%+v", index)
	}
	root, child := index.Processes[0], index.Processes[1]
	if root.Ppid != 0 || *root.Exit != (Exit{Code: 3}) || root.Fatal != nil || root.End != index.LastEvent || len(root.Images) != 2 {
		t.Fatalf("root: %+v", root)
	}
	first, second := root.Images[0], root.Images[1]
	if first.Exe != program || first.Event != root.Start || !slices.Equal(first.Args, []string{"./family", "a b"}) {
		t.Errorf("first image: %+v", first)
	}
	if second.Exe != "/usr/bin/dash" || !slices.Equal(second.Args[3:], []string{"two words", "", "line\nbreak"}) {
		t.Errorf("second image: %+v", second)
	}
	if root.ImageAt(second.Event-1).Exe != program || root.ImageAt(second.Event).Exe != second.Exe {
		t.Error("ImageAt is wrong around the exec")
	}
	copied := must(os.ReadFile(filepath.Join(trace.Path, strings.TrimPrefix(first.ExeFile, MountPoint))))
	if !slices.Equal(copied, must(os.ReadFile(program))) {
		t.Errorf("%s is not the program", first.ExeFile)
	}
	forked := child.Images[0]
	if child.Ppid != root.Pid || child.Exit.Signal != int(syscall.SIGSEGV) || !forked.Forked || forked.ExeFile != first.ExeFile || forked.Event != child.Start {
		t.Errorf("child: %+v", child)
	}
	if fatal := child.Fatal; fatal.Address != 8 || fatal.Tid != child.Pid || fatal.Number != int(syscall.SIGSEGV) {
		t.Errorf("fatal signal: %+v", fatal)
	}
	if index.ProcessOfThread(root.Threads[1].Tid, root.End) != root || index.Process(child.Pid) != child || index.Process(1) != nil {
		t.Error("a look-up is wrong")
	}
	if int(recording.FailedPid) != child.Pid || *recording.ExitCode != 3 || recording.Output != "replaced\n" {
		t.Errorf("%+v", recording)
	}
	for frame, err := range trace.Frames(t.Context(), second.Event) {
		check(t, err)
		if frame.Event != second.Event || frame.State != rrtrace.Exiting || rrtrace.SyscallName(frame.Syscall) != "execve" || frame.Regs.PC == 0 {
			t.Errorf("the exec's frame: %+v", frame)
		}
		break
	}
	check(t, l.Verify(t.Context(), trace))
	sysroot := must(trace.Sysroot())
	for _, name := range []string{program, "/lib64/ld-linux-x86-64.so.2", "/lib/x86_64-linux-gnu/libc.so.6", "/solibs/libc.so.6"} {
		if target, err := os.Readlink(filepath.Join(sysroot.Host, name)); !strings.HasPrefix(target, MountPoint+"/mmap_") {
			t.Errorf("%s links to %q: %v", name, target, err)
		}
	}
}
