package verdict

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rrscope/rrscope/app/moment"
)

const lastEvent = 1 << 20

func exited(pid, ppid, code int) Process {
	end := int64(lastEvent - pid)
	return Process{Pid: pid, Ppid: ppid, Start: int64(pid), End: end, Struck: end, Ended: true, Code: code}
}

func killed(pid, ppid int, signal syscall.Signal) Process {
	p := exited(pid, ppid, 0)
	p.Signal = int(signal)
	return p
}

func system(p Process) Process {
	p.System = true
	return p
}

// judged has the process with an id print some text.
func judged(pid int, stream, text string, processes ...Process) Verdict {
	judge := NewJudge(Run{Processes: processes})
	for i, line := range strings.Split(text, "\n") {
		at := moment.Moment{Event: int64(100 + i)}
		judge.Hear(Line{Text: line, Stream: stream, Pid: pid, At: at, Done: at})
	}
	return judge.Verdict()
}

// printed is the real output of a suite in web/e2e/testdata/suites.
func printed(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name+".txt"))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func digest(v Verdict) (rows []string) {
	for _, f := range v.Tests {
		row := fmt.Sprintf("%s :%d", f.Test.Name, f.Test.Line)
		if c := f.Test.Compared; c != nil {
			actual, _ := c.Sides()
			row += fmt.Sprintf(" %s|%s", actual.Value, c.Expectation())
		}
		rows = append(rows, row+[]string{"", " threw", " returned", " unfinished"}[f.Test.Manner])
	}
	slices.Sort(rows)
	return rows
}

var (
	catchRows = []string{
		"a loop whose name is so long that the console reporter has to wrap it over two lines :25 4|5",
		"halves a number :19 15|16", "in sections :22 50|51", "may fail :18 2|3", "throws :27 threw",
	}
	goRows = []string{
		"TestError :73", "TestHelper :50 6|7", "TestQty :16 8|10", "TestSilent :0", "TestSub/n_is_7 :35 6|7", "TestSub/n_is_9 :35 8|9",
		"TestTable :25 2|3", "TestTestify :62 1000|1001", `TestText :67 "hullo"|"hello"`,
	}
	rustRows = []string{
		"tests::does_not_panic :61 returned", "tests::helper_first :18 3|4", "tests::helper_second :18 5|4", "tests::in_a_thread :71 4|5",
		"tests::jam :29 Some(405)|Some(450)", "tests::returns_err :0 returned", "tests::reversed :33 16|15", "tests::truth :47",
		"tests::unwraps :3", "tests::wrong_panic :3",
	}
	suites = map[string][]string{
		"googletest": {
			"Config.Budget :27 900|9000", "Config.Reversed :31 400|4000", "Crash.Null :0 unfinished", "Dying.Survives :84", "Kinds.Helper :53 3|4",
			"Kinds.Less :34 15|< 10", "Kinds.Loop :43 4|5", "Kinds.Matcher :41 9|> 20", "Kinds.Near :35 4|3", `Kinds.Text :40 "hullo"|"hello"`,
			"Kinds.Thread :50 4|5", "Kinds.Throws :0 threw", "Kinds.Truth :38 false|true", "Mock.NeverCalled :79", "Mock.WrongArgument :0 5|3",
			"Wide/1.Size :67 2|>= 4",
		},
		"catch2": catchRows, "catch3": catchRows, "go": goRows, "go_verbose": goRows, "libtest": rustRows, "libtest_nocapture": rustRows,
		"pytest": {"test_pure.py::TestK::test_p[a b] :2", "test_pure.py::test_half :5 15|16"},
	}
)

func TestFailedTestsAreRead(t *testing.T) {
	for name, want := range suites {
		text := printed(t, name)
		terminal := "\x1b[0;31m" + strings.ReplaceAll(text, "\n", "\x1b(B\x1b[m\r\n\x1b[1m")
		for how, v := range map[string]Verdict{
			"on stdout":     judged(1, "stdout", text, exited(1, 0, 1)),
			"on stderr":     judged(1, "stderr", text, exited(1, 0, 1)),
			"on a terminal": judged(1, "stdout", terminal, exited(1, 0, 1)),
		} {
			if got := digest(v); v.Kind != FailedTest || !slices.Equal(got, want) {
				t.Errorf("%s %s: %s\n got %q\nwant %q", name, how, v.Kind, got, want)
			}
		}
	}
}

func TestRelayedOutputBelongsToTheProgram(t *testing.T) {
	shell, tee := system(exited(1, 0, 0)), system(exited(3, 1, 0))
	v := judged(3, "stdout", printed(t, "go"), shell, exited(2, 1, 1), tee)
	if v.Process != 1 || !slices.Equal(digest(v), goRows) || !v.Test.At.IsZero() {
		t.Errorf("%+v", v)
	}
	if v := judged(3, "stdout", printed(t, "go")+"a.c:1:2: runtime error: x", shell, tee); v.Failed() {
		t.Errorf("an old log failed: %+v", v)
	}
	if v := judged(3, "stdout", "a.c:1:2: runtime error: x", shell, exited(2, 1, 0), tee); v.Kind != Sanitizer || v.Process != 1 {
		t.Errorf("%+v", v)
	}
}

func TestAnInstalledSuiteSpeaksForItself(t *testing.T) {
	if v := judged(1, "stdout", printed(t, "go"), system(exited(1, 0, 1))); !slices.Equal(digest(v), goRows) || v.Test.At.IsZero() {
		t.Errorf("%+v", v)
	}
}

func TestSystemFiles(t *testing.T) {
	for path, want := range map[string]bool{
		"/usr/bin/dash": true, "/usr/lib/gcc/cc1": true, "/home/a/.pyenv/versions/3/bin/python": true, "/usr/local/go/bin/go": true,
		"/usr/src/app/suite": false, "/run/rrscope/build/b001/a.test": false, "/home/a/bin/suite": false, "/usr/share/rrscope/examples/race": false,
	} {
		if IsSystemFile(path) != want {
			t.Errorf("%s: want %v", path, want)
		}
	}
}

func TestWhatATestExpectsIsNoFailure(t *testing.T) {
	for _, text := range []string{
		"[ RUN      ] A.Dies\n[       OK ] A.Dies (1 ms)",
		"All tests passed (1 assertion in 1 test case)",
		"running 1 test\ntest a - should panic ... \nthread 'a' panicked at a.rs:1:1:\nboom\nok\n\ntest result: ok. 1 passed",
		"=== RUN   TestA\n--- PASS: TestA (0.00s)\nPASS",
	} {
		if v := judged(1, "stderr", text, exited(1, 0, 0), killed(2, 1, syscall.SIGABRT), exited(3, 1, 3)); v.Failed() || len(v.Others) > 0 {
			t.Errorf("%q: %+v", text, v)
		}
	}
}

func TestAWordAloneExcusesNoFailure(t *testing.T) {
	if v := judged(1, "stdout", "FAIL", exited(1, 0, 1), killed(2, 1, syscall.SIGSEGV)); v.Kind != Signal || v.Process != 1 {
		t.Errorf("%+v", v)
	}
	if v := judged(1, "stdout", "PASS", system(exited(1, 0, 0)), exited(2, 1, 1), killed(3, 2, syscall.SIGSEGV)); v.Kind != Signal || v.Process != 2 {
		t.Errorf("%+v", v)
	}
}

func TestACrashNamesItsTest(t *testing.T) {
	segv := killed(1, 0, syscall.SIGSEGV)
	rule := strings.Repeat("-", 79)
	for _, c := range []struct {
		text string
		p    Process
		kind Kind
		name string
	}{
		{printed(t, "googletest"), segv, Signal, "Crash.Null"},
		{"[ RUN      ] A.B\nmy dir/a.cc:1:2: runtime error: x\n[       OK ] A.B (0 ms)", exited(1, 0, 0), Sanitizer, "A.B"},
		{"[ RUN      ] A.B", exited(1, 0, 3), Exit, "A.B"},
		{"running 2 tests\ntest a ... ok\ntest b ... ", segv, Signal, "b"},
		{"a is a Catch2 v3.7.1 host application.\n" + rule + "\nthe program's own\n" + rule + "\nb\n" + rule + "\na.cc:1\n" + strings.Repeat(".", 79) + "\na.cc:1: FAILED:\ndue to a fatal error condition:\n", segv, Signal, "b"},
		{"--- FAIL: TestA (0.00s)\n    --- FAIL: TestA/b (0.00s)\npanic: x [recovered]\n\ntesting.tRunner.func1.2()", exited(1, 0, 2), Panic, "TestA/b"},
		{"Current thread 0x1 (most recent call first):\n  File \"/a/t.py\", line 6 in test_b\n  File \"p.py\", line 1 in pytest_pyfunc_call", system(segv), Signal, "t.py::test_b"},
	} {
		v := judged(1, "stderr", c.text, c.p)
		if v.Kind != c.kind || v.Test == nil || v.Test.Name != c.name || v.Tests[len(v.Tests)-1].Kind != c.kind {
			t.Errorf("%.80q: %+v", c.text, v)
		}
	}
}

func TestAnnouncements(t *testing.T) {
	aborted := killed(1, 0, syscall.SIGABRT)
	for _, c := range []struct {
		text    string
		p       Process
		kind    Kind
		message string
	}{
		{"/my café/a b.c:3:5: runtime error: division by zero", exited(1, 0, 0), Sanitizer, "runtime error: division by zero"},
		{"\x1b[1ma.c:3:5:\x1b[1m\x1b[31m runtime error: \x1b[1m\x1b[0mshift\r", exited(1, 0, 0), Sanitizer, "runtime error: shift"},
		{"script.lox:3:5: runtime error: undefined", exited(1, 0, 0), None, ""},
		{"Fatal glibc error: malloc.c:2599 (sysmalloc): assertion failed: x", aborted, Abort, "Fatal glibc error: malloc.c:2599 (sysmalloc): assertion failed: x"},
		{"memory allocation of 99 bytes failed\nnote: run with", aborted, Abort, "memory allocation of 99 bytes failed"},
		{"a: a.c:1: f: Assertion `x' failed.", aborted, Assertion, "Assertion `x' failed"},
		{"terminate called after throwing an instance of 'E'\n  what():  no", aborted, Exception, "'E' with the message: no"},
		{"thread 'main' (7) panicked at my src/a.rs:1:2:\nboom", exited(1, 0, 101), Panic, "boom"},
		{"thread 'main' panicked at 'boom', a.rs:1:2\nnote: run with", exited(1, 0, 101), Panic, "boom"},
		{"SIGSEGV: segmentation violation\nPC=0x1 m=0", exited(1, 0, 2), Signal, "SIGSEGV: segmentation violation"},
		{"panic: only a word", exited(1, 0, 0), None, ""},
	} {
		if v := judged(1, "stderr", c.text, c.p); v.Kind != c.kind || v.Report.Message != c.message {
			t.Errorf("%q: %s %q", c.text, v.Kind, v.Report.Message)
		}
	}
}

func TestTheComplaintStatesTheError(t *testing.T) {
	for text, want := range map[string]string{
		"warning: slow\nbad input": "bad input",
		"Traceback (most recent call last):\n  File \"a.py\", line 1\nValueError: no\nmore of it":     "ValueError: no",
		"Error: no file\n    at f (a.js:1:2)\n    at g (a.js:2:2)\n\nNode.js v20.1.0":                 "Error: no file",
		"Error: no config\n\nCaused by:\n    denied\n\nStack backtrace:\n   0: main":                  "Error: no config",
		"cannot load\ngoroutine 1 [running]:\nmain.load(0x1)\n\t/a.go:3 +0x1\nmain.main()\n\t/a.go:9": "cannot load",
		"gave up\n./a(+0x11)[0x5511]\n/lib/libc.so.6(__libc_start_main+0x85) [0x7f01]":                "gave up",
		"a: bad option\nTry 'a --help' for more information.":                                         "a: bad option",
	} {
		if got := judged(1, "stderr", text, exited(1, 0, 1)).Complaint.Text; got != want {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

func TestTheActualSideIsToldFromEitherOrder(t *testing.T) {
	for actual, expected := range map[string]string{
		"c.timeout": "4000u", `price(&m, "jam")`: "Some(450)", "name": `std::string("db")`, "half(n)": "want", "got": "half(n)",
		"Factorial(5)": "120", "item.discount": "Discount::Percent(5)", "p": "Point{1, 2}", "size": "kMaxSize", "v.len()": "n", "all": "vec![1, 2]",
	} {
		for _, c := range []Comparison{{Left: Operand{Text: actual}, Right: Operand{Text: expected}}, {Left: Operand{Text: expected}, Right: Operand{Text: actual}}} {
			if got, _ := c.Sides(); got.Text != actual {
				t.Errorf("%+v: got %s", c, got.Text)
			}
		}
	}
	c := Comparison{Left: Operand{Value: "10"}, Right: Operand{Value: "15"}, Relation: ">"}.WithSource(Libtest, "assert_ne!(\n10, f(\"a,)\", 2), \"why\");")
	if actual, _ := c.Sides(); actual.Text != `f("a,)", 2)` || c.Expectation() != "< 10" {
		t.Errorf("%+v", c)
	}
}

func TestCodeIsTakenApart(t *testing.T) {
	for text, want := range map[string]string{"f(g(1))": "f", "a.b(1)->size()": "size", "ns::get<int>(x)": "get", "f(x) > g(y)": "", "!f(x)": "", "f(x).y": "", "x": ""} {
		if got := OutermostCall(text); got != want {
			t.Errorf("%s: got %q", text, got)
		}
	}
	if got := Statement("check(a,\n \")\", b)\nnext()"); got != "check(a,\n \")\", b)" {
		t.Errorf("got %q", got)
	}
	for message, want := range map[string]string{
		"the len is 3 but the index is 7": "7", "index out of range [-1]": "-1", "__n (which is 9) >= this->size() (which is 2)": "9", "boom": "",
	} {
		if got := BadIndex(message); got != want {
			t.Errorf("%s: got %q", message, got)
		}
	}
}

func TestAStackNamesItsTest(t *testing.T) {
	for want, stack := range map[string][]Call{
		"TestA":    {{"x.y/p.helper", true}, {"x.y/p.TestA.func1", true}, {"testing.tRunner", false}},
		"tests::a": {{"shop::load", true}, {"shop::tests::a::{closure#0}", true}, {"core::ops::call_once", false}, {"test::__rust_begin_short_backtrace<T>", false}},
		"":         {{"shop::load", true}, {"shop::main", true}},
	} {
		if got := TestOfStack(stack); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestGoMessagesGiveTheirValues(t *testing.T) {
	for message, want := range map[string]string{
		`Parse("a = b") = 1, want 2`: "1|2", "got: 1; expected: 2": "1|2", "Expected 2 but got 1": "1|2", "expected count to be 2, was 1": "1|2",
		"f() returned 1, wanted 2": "1|2", "want 2, have 1": "1|2", "unexpected error: boom": "", "expected an error": "",
	} {
		got := ""
		if _, c := goMessage([]string{message}); c != nil {
			got = c.Left.Value + "|" + c.Right.Value
		}
		if got != want {
			t.Errorf("%q: got %q", message, got)
		}
	}
}

func TestJumbledOutputGetsAVerdict(t *testing.T) {
	var lines []string
	for _, name := range []string{"googletest", "catch3", "go", "go_verbose", "libtest", "libtest_nocapture", "pytest"} {
		lines = append(lines, strings.Split(printed(t, name), "\n")...)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var text []string
		for range 40 {
			start := random.IntN(len(lines))
			text = append(text, lines[start:min(len(lines), start+random.IntN(8))]...)
			text = append(text, lines[start][:random.IntN(len(lines[start])+1)])
		}
		if v := judged(1, "stderr", strings.Join(text, "\n"), exited(1, 0, 1)); !v.Failed() || (v.Kind == FailedTest && v.Test == nil) {
			t.Fatalf("%+v", v)
		}
	}
}

func BenchmarkHear(b *testing.B) {
	judge := NewJudge(Run{Processes: []Process{exited(1, 0, 1)}})
	line := Line{Text: "2026-01-02 03:04:05 INFO [worker 3] handled the request for /items/17 in 12 ms", Stream: "stderr", Pid: 1}
	b.SetBytes(int64(len(line.Text)))
	for b.Loop() {
		judge.Hear(line)
	}
}
