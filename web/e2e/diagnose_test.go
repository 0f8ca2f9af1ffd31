package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/web/webtest"
)

// bugs is a built program of testdata/bugs whose argument picks what it does.
type bugs struct{ program, source string }

func buildBugs(t *testing.T, name string, flags ...string) bugs {
	t.Helper()
	dir, err := os.MkdirTemp(shared.Config.Workspace, "build")
	if err != nil {
		t.Fatal(err)
	}
	return bugs{testkit.Build(t, dir, filepath.Join("testdata", "bugs", name), flags...), filepath.Join(dir, name)}
}

func (b bugs) record(t *testing.T, mode string, extra ...args) recording {
	t.Helper()
	reply := shared.Call(t, "record", merged(args{"command": []string{b.program, mode}}, extra))
	return recording{shared.Client, reply.Str("trace"), b.source}
}

// failing is one mode of a program. The other fields are parts of the sentence, and of the lines that fail and that are to blame.
type failing struct{ mode, kind, says, at, cause string }

func (b bugs) check(t *testing.T, cases []failing, extra ...args) {
	for _, c := range cases {
		t.Run(c.mode, func(t *testing.T) {
			t.Parallel()
			s, d := b.record(t, c.mode, extra...).diagnose(t)
			expect(t, d, "failed", true, "kind", c.kind, "line", s.line(t, c.at))
			contains(t, d.Str("failure"), c.says)
			if c.cause != "" {
				s.cites(s.follow(d.Get("next")), c.cause)
			}
		})
	}
}

func TestDiagnoseC(t *testing.T) {
	t.Parallel()
	const nullName, badBudget = "task->name = NULL", "task->budget = -5"
	b := buildBugs(t, "failures.c")
	b.check(t, []failing{
		{"assertion", "assertion", "task->budget >= 0", "assert(task", badBudget},
		{"gives_up", "abort", "aborted in gives_up", "abort();", badBudget},
		{"exits", "exit", `code 3 in die`, "exit(3)", badBudget},
		{"returns", "exit", "code 1", "return 1;", ""},
		{"null_call", "signal", "null pointer", "task->run(1)", "task->run = NULL"},
		{"null_string", "signal", "null pointer", "strlen(task->name)", nullName},
		{"wild_index", "signal", "invalid address", "counts[slot]++", "long slot ="},
		{"recursion", "signal", "stack overflowed", "descend(n - 2)", ""},
		{"handled", "signal", "null pointer (address 0x1)", "task->name[1]", ""},
		{"handled_exit", "signal", "exited with code 11 from its handler", "task->name[2]", ""},
		{"grandchild", "signal", "SIGSEGV", "task->name[3]", nullName},
		{"overrun", "abort", "free()", "free(second)", "memset(first"},
		{"overrun_top", "abort", "corrupted top size", "free(malloc(5000))", "memset(last"},
		{"recycled", "signal", "invalid address", "task->name[0]", "copy = malloc"},
		{"killed", "signal", "SIGKILL", "kill(getpid()", ""},
	})
	b.check(t, []failing{
		{"spins", "hang", "was busy", "task->budget -= 2", ""},
		{"reads", "hang", "descriptor 3 (read)", "read(ends[0]", ""},
		{"joins", "hang", "the condition variable ready", "pthread_cond_wait", ""},
		{"relocks", "hang", "deadlocked", "i < 0; i++", ""},
		{"abandoned", "hang", "still held when it ended", "// for ever", ""},
	}, args{"timeout": 2})
}

func TestDiagnoseCPlusPlus(t *testing.T) {
	t.Parallel()
	buildBugs(t, "failures.cc").check(t, []failing{
		{"in_thread", "exception", "Thread 2", "throw std::length_error", "check(11)"},
		{"rethrown", "exception", "too large", "throw std::length_error", "check(13)"},
		{"carried", "exception", "std::length_error", "throw std::length_error", "check(14)"},
		{"unjoined", "abort", "without an active exception", "// still joinable", ""},
		{"freed_virtual", "signal", "invalid address", "scene[0]->area()", "delete shape"},
		{"moved_from", "signal", "null pointer", "owner->side", "std::move(owner)"},
		{"empty_vector", "signal", "null pointer", "return sizes[0]", "sizes = std::vector<int>()"},
	})
}

func TestDiagnoseSanitizers(t *testing.T) {
	t.Parallel()
	buildBugs(t, "sanitized.c", "-fsanitize=address,undefined").check(t, []failing{
		{"freed", "sanitizer", "heap-use-after-free", "return cells[1]", "free(cells)"},
		{"signed", "sanitizer", "signed integer overflow", "largest += last", "largest = INT_MAX"},
	})
	buildBugs(t, "sanitized.c", "-fsanitize=thread").check(t, []failing{{"race", "sanitizer", "data race", "hits++", ""}})
}

func TestDiagnoseRustAndGo(t *testing.T) {
	t.Parallel()
	buildBugs(t, "failures.rs").check(t, []failing{
		{"unwrap", "panic", "on a `None` value", "found.unwrap()", "return None"},
		{"thread", "panic", "subtract with overflow", "stock - sold", "remaining(1, sold)"},
	})
	buildBugs(t, "failures.go").check(t, []failing{
		{"goroutine", "panic", "index out of range", "return sizes[at]", "wanted := len"},
		{"map", "panic", "nil map", "x.byName[name] = 1", "x := &index{}"},
		{"asleep", "panic", "all goroutines are asleep", "<-done\n", ""},
	})
}

func TestDiagnoseThroughWrappers(t *testing.T) {
	t.Parallel()
	b := buildBugs(t, "failures.c")
	for script, want := range map[string]string{
		`grep -q x /dev/null; "$0" exits; echo ok`: "exited with code 3 in die",
		`exec env A=1 "$0" null_call`:              "null pointer",
		`timeout 2 "$0" sleeps`:                    "SIGTERM",
		`yes | head -1; "$0"`:                      "Nothing failed",
	} {
		_, d := b.record(t, "", args{"command": []string{"sh", "-c", script, b.program}}).diagnose(t)
		contains(t, d.Str("failure"), want)
	}
}

func TestDiagnoseWithoutDebugInfo(t *testing.T) {
	t.Parallel()
	s, d := buildBugs(t, "failures.c", "-g0").record(t, "null_string").diagnose(t)
	expect(t, d, "kind", "signal", "function", "null_string", "line", nil)
	contains(t, strings.ToLower(d.Str("missing")), "no debug info")
	expect(t, lastOf(t, s.follow(d.Get("next")), "hops"), "function", "set_up")
}

func TestDiagnoseExits(t *testing.T) {
	t.Parallel()
	b := buildBugs(t, "exits.c")
	b.check(t, []failing{
		{"from_main", "exit", "Thread 1 ", "exit(3)", ""},
		{"from_thread", "exit", "Thread 2 ", "exit(4)", ""},
		{"last_words", "exit", `after say at exits.c:20 printed "bad input"`, "return 1;", ""},
	})
	recorded := shared.Call(t, "record", args{"command": []string{b.program, "ring"}})
	_, d := recording{client: shared.Client, trace: recorded.Str("trace")}.diagnose(t)
	for _, reply := range []webtest.Reply{recorded, d} {
		contains(t, reply.Get("warnings").Text, "rr made io_uring_setup fail with ENOSYS")
	}
}

func TestDiagnoseASignalInCgoAndAnIndexInAsyncRust(t *testing.T) {
	t.Parallel()
	buildBugs(t, "cgo.go", "-race=false").check(t, []failing{{"cgo", "signal", "null pointer (address 0x0) in bump", "*c->count", "c.count = nil"}})
	buildBugs(t, "awaits.rs", "--edition=2021").check(t, []failing{{"awaits", "panic", "the index is 7", "items[index]", "scaled + 1"}})
}

func TestASanitizersReportIsAFailureEverywhere(t *testing.T) {
	t.Parallel()
	b := buildBugs(t, "sanitized.c", "-fsanitize=undefined")
	for _, script := range []string{`exec "$0" signed`, `"$0" signed 2>&1`, `"$0" signed 2>&1 | cat`} {
		recorded := shared.Call(t, "record", args{"command": []string{"sh", "-c", script, b.program}, "until_failure": 2})
		expect(t, recorded, "failed", true, "attempts", 1)
		s, d := recording{shared.Client, recorded.Str("trace"), b.source}.diagnose(t)
		expect(t, d, "kind", "sanitizer", "exit_code", 0, "line", s.line(t, "largest += last"), "pid", recorded.Int("failed_pid"))
		expect(t, shared.Call(t, "trace_info", args{"trace": s.trace}), "failed_pid", d.Int("pid"))
	}
}
