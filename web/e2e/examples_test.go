package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/web/webtest"
)

func examplePath(file string) string {
	return filepath.Join(testkit.Root(), "docker", "examples", strings.TrimSuffix(file, filepath.Ext(file)), file)
}

// example builds and records one of docker/examples.
func example(t *testing.T, file string, extra args, flags ...string) recording {
	t.Helper()
	return record(t, shared.Client, shared.Config.Workspace, examplePath(file), extra, flags...)
}

// follow makes the call that a reply suggests, exactly as given.
func (s session) follow(call webtest.Reply) webtest.Reply {
	s.t.Helper()
	return s.client.Call(s.t, call.Str("tool"), webtest.Decode[args](s.t, call.Get("arguments")))
}

// cites checks that a reply's summary names the first line of the source that contains the text.
func (s session) cites(reply webtest.Reply, text string) {
	s.t.Helper()
	if summary := reply.Str("summary"); !regexp.MustCompile(regexp.QuoteMeta(s.at(s.t, text)) + `\b`).MatchString(summary) {
		s.t.Fatalf("want %s (%q) in %s", s.at(s.t, text), text, summary)
	}
}

func lastOf(t *testing.T, reply webtest.Reply, path string) webtest.Reply {
	t.Helper()
	items := reply.List(path)
	if len(items) == 0 {
		t.Fatalf("no %s in %.3000s", path, reply)
	}
	return items[len(items)-1]
}

func TestExampleCrashesInTwoCalls(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		file, kind, failsAt, cause string
		flags                      []string
	}{
		{file: "use_after_free.c", kind: "signal", failsAt: "sent += strlen", cause: "free(client);"},
		{file: "double_free.cc", kind: "abort", failsAt: "delete[] pixels", cause: "}\n\nint main"},
		{file: "field_overflow.c", kind: "signal", failsAt: "return parcel->kilos", cause: "strcpy(parcel->label"},
		{file: "copied_value.cc", kind: "signal", failsAt: "jobs / workers", cause: "return 0;"},
		{file: "smashed_stack.c", kind: "signal", failsAt: "}\n\nint main", cause: "memcpy(copy"},
		{file: "smashed_stack.c", kind: "abort", failsAt: "}\n\nint main", cause: "memcpy(copy", flags: []string{"-fstack-protector-strong"}},
		{file: "rust_panic.rs", kind: "panic", failsAt: "self.slots[at] =", cause: "self.next = (self.next + 1)"},
		{file: "go_panic.go", kind: "panic", failsAt: "c.owner.credit", cause: "c.owner = nil"},
		{file: "optimised.c", kind: "signal", failsAt: "total += hits_of", cause: "bucket->entry = NULL", flags: []string{"-O2"}},
	} {
		t.Run(c.file+strings.Join(c.flags, ""), func(t *testing.T) {
			t.Parallel()
			s, d := example(t, c.file, nil, c.flags...).diagnose(t)
			expect(t, d, "kind", c.kind, "line", s.line(t, c.failsAt))
			s.cites(s.follow(d.Get("next")), c.cause)
		})
	}
}

func TestExampleExceptionBehindAWrapper(t *testing.T) {
	t.Parallel()
	script, err := os.ReadFile(filepath.Join(filepath.Dir(examplePath("uncaught_exception.cc")), "run.sh"))
	if err != nil {
		t.Fatal(err)
	}
	s, d := example(t, "uncaught_exception.cc", args{"command": []string{"sh", "-c", string(script)}}).diagnose(t)
	expect(t, d, "kind", "exception", "line", s.line(t, "pages.at(number)"))
	contains(t, d.Str("failure"), "std::out_of_range")
	expect(t, lastOf(t, s.follow(d.Get("next")), "hops"), "line", s.line(t, "pages.size() - hidden"))
}

func TestExampleWrongTotal(t *testing.T) {
	t.Parallel()
	s, d := example(t, "wrong_total.cc", nil).diagnose(t)
	expect(t, d, "failed", false, "kind", "none")
	expect(t, s.call("value_history", args{"expression": "invoice.total"}),
		"total", 4, "writes.2.before", "7000", "writes.2.after", "-1500", "writes.2.line", s.line(t, "total = -line.cents"))
}

func TestExampleDeadlock(t *testing.T) {
	t.Parallel()
	s, d := example(t, "deadlock.cc", args{"timeout": 2}).diagnose(t)
	expect(t, d, "kind", "hang", "line", s.line(t, "hold_to(to.lock)"), "threads.1.held_by", 3, "threads.2.held_by", 2)
	contains(t, d.Str("failure"), "deadlocked", "checking.lock", "savings.lock")
}

func TestExampleRaceNeedsChaos(t *testing.T) {
	t.Parallel()
	_, calm := example(t, "race.cc", nil).diagnose(t)
	expect(t, calm, "failed", false)
	s, d := example(t, "race.cc", args{"chaos": true, "until_failure": 1000}).diagnose(t)
	expect(t, d, "kind", "signal", "thread_id", 1, "line", s.line(t, "return current->limit"))
	expect(t, s.follow(d.Get("next")), "hops.0.line", s.line(t, "current = nullptr"), "hops.0.thread_id", 2)
}
