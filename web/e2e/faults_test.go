package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/web/webtest"
)

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); <-time.After(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

type process struct {
	pid, parent int
	name        string
}

func readProcess(pid int) (p process, alive bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	head, tail, _ := strings.Cut(string(stat), ") ")
	_, p.name, _ = strings.Cut(head, "(")
	var state string
	_, err := fmt.Sscan(tail, &state, &p.parent)
	p.pid = pid
	return p, err == nil && state != "Z"
}

// descendants returns the processes under one that a test started.
func descendants(root int) (found []process) {
	children := map[int][]process{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		if p, alive := readProcess(pid); alive {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	found = children[root]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
	}
	return found
}

func anyAlive(processes []process) bool {
	return slices.ContainsFunc(processes, func(p process) bool {
		now, alive := readProcess(p.pid)
		return alive && now.name == p.name
	})
}

// bench is the real binary with two sessions: one to be hurt, and one that must not notice.
type bench struct {
	*webtest.Process
	t                 *testing.T
	victim, bystander session
	others            []process // the bystander's
	descriptors       int
}

func newBench(t *testing.T) *bench {
	b := &bench{Process: webtest.StartProcess(t, testkit.Config(t)), t: t}
	b.descriptors = b.openDescriptors()
	b.bystander = record(t, b.Client, b.Config.Workspace, "testdata/spin.c", nil).open(t)
	b.bystander.runTo("void turn")
	b.others = descendants(b.Pid())
	b.victim = record(t, b.Client, b.Config.Workspace, "testdata/spin.c", nil).open(t) // the sessions of one trace share an rr
	b.victim.runTo("i < 20000000")
	slow(b.victim)
	return b
}

// openDescriptors counts pipes, process handles and local sockets, which is all that a replay holds.
// The pools of HTTP and database connections come and go.
func (b *bench) openDescriptors() (count int) {
	tcp, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/tcp", b.Pid()))
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", b.Pid()))
	for _, link := range links {
		target, _ := os.Readlink(link)
		inode, socket := strings.CutPrefix(strings.TrimSuffix(target, "]"), "socket:[")
		if target != "" && !strings.Contains(target, "rrscope.db") && (!socket || !strings.Contains(string(tcp), " "+inode+" ")) {
			count++
		}
	}
	return count
}

// signalVictim signals the victim's rr or gdb.
func (b *bench) signalVictim(name string, signal syscall.Signal) {
	for _, p := range descendants(b.Pid()) {
		if p.name == name && !slices.ContainsFunc(b.others, func(o process) bool { return o.pid == p.pid }) {
			_ = syscall.Kill(p.pid, signal)
			return
		}
	}
	b.t.Errorf("the session has no %s", name)
}

// finish checks that both sessions go on, and that closing them leaves nothing behind.
func (b *bench) finish() {
	b.t.Helper()
	equal(b.t, b.bystander.print("i"), "0")
	b.victim.call("breakpoint_delete", args{"breakpoint_id": 2})
	b.victim.runTo("void turn")
	b.victim.call("session_close")
	b.bystander.call("session_close")
	equal(b.t, len(descendants(b.Pid())), 0)
	eventually(b.t, "descriptors to be closed", func() bool { return b.openDescriptors() <= b.descriptors })
}

func TestKillingRROrGDBFailsOnlyThatCall(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	before := b.victim.call("when").Str("moment")
	for _, name := range []string{"rr", "gdb"} {
		b.victim.print("turns")
		var once sync.Once
		_, err := b.Once(t.Context(), "continue", args{"session_id": b.victim.id, "timeout": 3600}, func(string) {
			once.Do(func() { b.signalVictim(name, syscall.SIGKILL) })
		})
		contains(t, fmt.Sprint(err), "ended unexpectedly", "still where it was")
		expect(t, b.victim.call("when"), "moment", before)

		b.victim.print("turns")
		b.signalVictim(name, syscall.SIGKILL)
		eventually(t, "the replay to end", func() bool {
			return !slices.ContainsFunc(descendants(b.Pid()), func(p process) bool {
				return p.name == name && !slices.Contains(b.others, p)
			})
		})
		equal(t, b.victim.print("turns"), "0")
	}
	b.finish()
}

func TestAStuckGDBIsReplaced(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.signalVictim("gdb", syscall.SIGSTOP)
	_, err := b.victim.interrupted("print", args{"expression": "turns"})
	contains(t, fmt.Sprint(err), "did not stop when interrupted")
	_, err = b.victim.interrupted("gdb_raw", args{"command": "python\nwhile True: pass\nend"})
	if err == nil {
		t.Fatal("an endless script succeeded")
	}
	b.finish()
}

func TestAClientThatLeavesStopsItsCall(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	client := webtest.Connect(t, b.URL, b.Token)
	_, err := client.Once(ctx, "continue", args{"session_id": b.victim.id, "timeout": 3600}, func(string) {
		equal(t, b.bystander.print("i"), "0") // it does not wait for the running session
		leave()
	})
	contains(t, fmt.Sprint(err), "context canceled")
	b.victim.print("turns") // it waits its turn, so it returns only once the abandoned call has stopped
	b.finish()
}

func TestADatabaseThatCannotGrowLosesNothing(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	before := b.bystander.call("when").Str("moment")
	limit := func(bytes uint64) {
		equal(t, unix.Prlimit(b.Pid(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil), nil)
	}
	limit(0)
	b.bystander.fails("free space", "stepi")
	limit(unix.RLIM_INFINITY)
	expect(t, b.bystander.call("when"), "moment", before)
	b.finish()
}

func TestSIGTERMEndsEveryProcess(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.bystander.call("calls", args{"location": "turn"})
	running, children := make(chan struct{}), descendants(b.Pid())
	go func() {
		_, _ = b.Once(t.Context(), "continue", args{"session_id": b.victim.id, "timeout": 3600}, func(string) {
			select {
			case running <- struct{}{}:
			default:
			}
		})
	}()
	<-running
	equal(t, b.Terminate(), 0)
	equal(t, anyAlive(children), false)
	b.Restart(t)
	b.finish()
}

func TestATruncatedOrDeletedTraceIsAClearError(t *testing.T) {
	t.Parallel()
	service := webtest.Start(t)
	spin := record(t, service.Client, service.Config.Workspace, "testdata/spin.c", nil)
	s := spin.open(t)
	copied := filepath.Join(service.Config.Workspace, "cut")
	equal(t, os.CopyFS(copied, os.DirFS(service.Call(t, "trace_info", args{"trace": spin.trace}).Str("path"))), nil)
	equal(t, os.Truncate(filepath.Join(copied, "data"), 100), nil)
	for _, tool := range []string{"session_create", "diagnose"} {
		contains(t, service.CallErr(t, tool, args{"trace": copied}), "truncated")
	}
	s.runTo("void turn")
	service.Call(t, "trace_delete", args{"trace": spin.trace})
	equal(t, service.App.Sessions.Live(), 0)
	s.fails("has been deleted", "locals")
	contains(t, s.call("report").Str("markdown"), "Investigation of")
}
