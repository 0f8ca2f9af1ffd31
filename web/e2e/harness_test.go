// Package e2e tests rrscope as an agent uses it: through a real MCP client, on real rr and gdb.
package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/web/webtest"
)

type args = webtest.Args

// shared serves every test that does not need settings of its own.
var shared *webtest.Service

// With this variable set, the shared service records with rr's system call buffer.
const bufferVariable = "RRSCOPE_SYSCALL_BUFFER"

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "e2e")
	if err == nil {
		shared, err = webtest.Open(dir, func(s *webtest.Settings) { s.SyscallBuffer = os.Getenv(bufferVariable) != "" })
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	status := m.Run()
	if err := shared.Close(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

// recording is a trace of a program, and that program's source.
type recording struct {
	client *webtest.Client
	trace  string
	source string
}

type once struct {
	sync.Once
	recording
}

var recordings sync.Map

// recorded builds and records a program of testdata on the shared service, once for all tests.
func recorded(t *testing.T, name string, flags ...string) recording {
	t.Helper()
	entry, _ := recordings.LoadOrStore(name+strings.Join(flags, " "), &once{})
	o := entry.(*once)
	o.Do(func() {
		o.recording = record(t, shared.Client, shared.Config.Workspace, filepath.Join("testdata", name), nil, flags...)
	})
	if o.trace == "" {
		t.Fatalf("%s could not be recorded", name)
	}
	return o.recording
}

// record builds a source file in a new folder of the workspace and records it, with any extra arguments for record.
func record(t *testing.T, client *webtest.Client, workspace, source string, extra args, flags ...string) recording {
	t.Helper()
	dir, err := os.MkdirTemp(workspace, "build")
	if err != nil {
		t.Fatal(err)
	}
	request := args{"command": []string{testkit.Build(t, dir, source, flags...)}, "cwd": dir}
	maps.Copy(request, extra)
	reply := client.Call(t, "record", request)
	if reply.Str("trace") == "" {
		t.Fatalf("no trace: %s", reply)
	}
	return recording{client, reply.Str("trace"), filepath.Join(dir, filepath.Base(source))}
}

// line returns the number of the first line of the source that contains the text.
func (r recording) line(t *testing.T, text string) int {
	t.Helper()
	source, err := os.ReadFile(r.source)
	before, _, found := strings.Cut(string(source), text)
	if err != nil || !found {
		t.Fatalf("%s has no %q (%v)", r.source, text, err)
	}
	return strings.Count(before, "\n") + 1
}

// at returns that line as a location.
func (r recording) at(t *testing.T, text string) string {
	t.Helper()
	return fmt.Sprintf("%s:%d", filepath.Base(r.source), r.line(t, text))
}

// session calls tools with one session_id.
type session struct {
	recording
	t  *testing.T
	id string
}

// open starts a session, with any extra arguments for session_create.
func (r recording) open(t *testing.T, extra ...args) session {
	t.Helper()
	return r.adopt(t, r.client.Call(t, "session_create", merged(args{"trace": r.trace}, extra)))
}

// diagnose starts a session at the failure.
func (r recording) diagnose(t *testing.T) (session, webtest.Reply) {
	t.Helper()
	reply := r.client.Call(t, "diagnose", args{"trace": r.trace})
	return r.adopt(t, reply), reply
}

func (r recording) adopt(t *testing.T, reply webtest.Reply) session {
	s := session{r, t, reply.Str("session_id")}
	if r.client == shared.Client {
		t.Cleanup(func() { s.call("session_close") })
	}
	return s
}

func merged(base args, extra []args) args {
	for _, more := range extra {
		maps.Copy(base, more)
	}
	return base
}

func (s session) call(tool string, extra ...args) webtest.Reply {
	s.t.Helper()
	return s.client.Call(s.t, tool, merged(args{"session_id": s.id}, extra))
}

// fails makes a call that must fail, with a message that contains the text.
func (s session) fails(text, tool string, extra ...args) {
	s.t.Helper()
	contains(s.t, s.client.CallErr(s.t, tool, merged(args{"session_id": s.id}, extra)), text)
}

func (s session) print(expression string) string {
	s.t.Helper()
	return s.call("print", args{"expression": expression}).Str("value")
}

func (s session) raw(command string) webtest.Reply {
	s.t.Helper()
	return s.call("gdb_raw", args{"command": command})
}

// runTo continues to the first line of the source that contains the text, past any signal.
func (s session) runTo(text string) webtest.Reply {
	s.t.Helper()
	s.call("breakpoint_set", args{"location": s.at(s.t, text), "temporary": true})
	stop := s.call("continue")
	for stop.Str("reason") == "signal-received" {
		stop = s.call("continue")
	}
	s.stoppedAt(stop, text)
	return stop
}

func (s session) stoppedAt(stop webtest.Reply, text string) {
	s.t.Helper()
	if stop.Int("location.line") != s.line(s.t, text) {
		s.t.Fatalf("want the line with %q, got %s", text, stop)
	}
}

// expect checks fields of a reply, given as pairs of path and value.
func expect(t *testing.T, reply webtest.Reply, pairs ...any) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		path, want := pairs[i].(string), pairs[i+1]
		got := reply.Get(path).Text
		if text, ok := want.(string); ok {
			got, want = reply.Str(path), text
		} else if want == nil {
			want = "null"
		}
		if !reply.Has(path) || got != fmt.Sprint(want) {
			t.Fatalf("%s is %s, want %v, in %.3000s", path, got, want, reply)
		}
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("want %q in %.3000s", part, text)
		}
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}
