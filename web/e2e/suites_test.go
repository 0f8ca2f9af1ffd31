package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/web/webtest"
)

// suite is a test program of testdata/suites. It is built on the host, which has the frameworks.
type suite struct{ dir, source string }

func buildSuite(t *testing.T, source, script string) suite {
	t.Helper()
	dir, err := os.MkdirTemp(shared.Config.Workspace, "my suites")
	if err == nil {
		err = os.CopyFS(dir, os.DirFS(filepath.Join("testdata", "suites")))
	}
	if err != nil {
		t.Fatal(err)
	}
	s := suite{filepath.Join(dir, filepath.Dir(source)), filepath.Join(dir, source)}
	build := exec.Command("sh", "-ec", `cxx="g++ -g -Wall -Wextra -Werror -pthread"; `+script)
	build.Dir = s.dir
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return s
}

func (s suite) record(t *testing.T, command ...string) (recording, webtest.Reply) {
	t.Helper()
	reply := shared.Call(t, "record", args{"command": command, "cwd": s.dir})
	return recording{shared.Client, reply.Str("trace"), s.source}, reply
}

// failedTest is what diagnose must say of one test. at and cause are parts of the lines that fail and that are to blame.
type failedTest struct{ name, at, actual, expected, cause string }

func (r recording) checkTests(t *testing.T, tests ...failedTest) {
	for _, c := range tests {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			d := shared.Call(t, "diagnose", args{"trace": r.trace, "test": c.name})
			s := r.adopt(t, d)
			expect(t, d, "kind", "test", "file", r.source, "line", r.line(t, c.at), "tests.0.name", d.Str("test"))
			contains(t, strings.ToLower(d.Str("test")), strings.ToLower(c.name))
			equal(t, d.Str("actual")+"|"+d.Str("expected"), c.actual+"|"+c.expected)
			contains(t, d.Str("failure"), c.actual, c.expected)
			if c.cause != "" {
				var lines []string
				for _, hop := range s.follow(d.Get("next")).List("hops") {
					lines = append(lines, hop.Str("source"))
				}
				contains(t, strings.Join(lines, "\n"), c.cause)
			}
		})
	}
}

const halves = "n / 2"

func TestGoogleTest(t *testing.T) {
	t.Parallel()
	program := buildSuite(t, "gtest.cxx", "$cxx gtest.cxx -o suite -lgmock -lgtest_main -lgtest")
	r, recorded := program.record(t, "./suite", "--gtest_filter=-Crash.*", "--gtest_color=yes")
	expect(t, recorded, "failed", true, "failed_tests.0", "Config.Budget", "failed_tests.-1", "Small/Halves.Exact/1")
	contains(t, recorded.Str("summary"), "16 tests failed: Config.Budget,")
	r.checkTests(t,
		failedTest{"config.budget", "EXPECT_EQ(budget_ms(c)", "900", "9000", "c.timeout_ms * (c.retries + 1)"},
		failedTest{"Reversed", "ASSERT_EQ(4000", "400", "4000", "seconds * 100"},
		failedTest{"Near", "EXPECT_NEAR", "4", "3", "total / 3"},
		failedTest{"Text", "EXPECT_EQ(greeting()", `"hullo"`, `"hello"`, `return "hullo"`},
		failedTest{"Throws", "throw std::out_of_range", "", "", "checked(3)"},
		failedTest{"Thread", "EXPECT_EQ(half(8)", "4", "5", halves},
		failedTest{"Helper", "EXPECT_EQ(half(n), want)", "3", "4", halves},
		failedTest{"Exact/1", "is_even(GetParam())", "false", "true", "n % 2 == 0"},
		failedTest{"Wide/1", "EXPECT_GE", "2", ">= 4", ""},
		failedTest{"WrongArgument", "store.put(half", "5", "3", halves},
		failedTest{"NeverCalled", "EXPECT_CALL(store, put(4))", "", "", ""},
	)
	r.comparesTests(t, "config.budget", "c.retries + 1")
	contains(t, shared.CallErr(t, "diagnose", args{"trace": r.trace, "test": "Config.Passes"}), "No failed test", "Config.Budget")
	contains(t, shared.CallErr(t, "diagnose", args{"trace": r.trace, "test": "mock"}), "fits 2", "Mock.NeverCalled")

	r, recorded = program.record(t, "./suite", "--gtest_filter=Dying.Dies:Dying.Exits")
	expect(t, recorded, "failed", false, "processes", 3)
	expect(t, shared.Call(t, "trace_info", args{"trace": r.trace}), "failed_pid", nil)

	r, _ = program.record(t, "./suite", "--gtest_filter=Kinds.Less:Dying.Dies:Crash.*")
	_, d := r.diagnose(t)
	expect(t, d, "kind", "signal", "test", "Crash.Null", "function", "budget_ms", "tests.1.name", "Kinds.Less")

	r, _ = program.record(t, "sh", "-c", "./suite --gtest_filter=*Less; ./suite --gtest_filter=*Loop 2>&1 | cat")
	r.checkTests(t, failedTest{"Less", "EXPECT_LT", "15", "< 10", ""}, failedTest{"Loop", "for (int n", "4", "5", "half(n) * 2"})
}

func TestCatch2(t *testing.T) {
	t.Parallel()
	program := buildSuite(t, "catch.cxx", `libs=-lCatch2WithMain
		if [ -e /usr/include/catch2/catch_all.hpp ]; then libs="-lCatch2Main -lCatch2"; fi
		$cxx catch.cxx -o suite $libs`)
	r, _ := program.record(t, "./suite", "--order", "decl")
	_, d := r.diagnose(t)
	expect(t, d, "test", "halves a number", "actual", "15", "expected", "16")
	equal(t, len(d.List("tests")), 4)
	r.checkTests(t,
		failedTest{"in sections", "51 == half(100)", "50", "51", halves},
		failedTest{"throws", "throw std::out_of_range", "", "", "checked(3)"},
	)
	r.comparesTests(t, "throws", "throw std::out_of_range")
	r, _ = program.record(t, "./suite", "crashes")
	_, d = r.diagnose(t)
	expect(t, d, "kind", "signal", "test", "crashes", "line", r.line(t, "half(*none)"))
}

func TestRustTests(t *testing.T) {
	t.Parallel()
	program := buildSuite(t, "libtest.rs", "rustc -g --test libtest.rs -o suite")
	r, recorded := program.record(t, "./suite", "--test-threads=3")
	equal(t, len(recorded.List("failed_tests")), 10)
	r.checkTests(t,
		failedTest{"jam", "Some(450)", "Some(405)", "Some(450)", "* 100 +"},
		failedTest{"reversed", "assert_eq!(16", "15", "16", halves},
		failedTest{"helper_first", "assert_eq!(half(n)", "3", "4", halves},
		failedTest{"in_a_thread", "std::thread::spawn", "4", "5", ""},
		failedTest{"returns_err", `"x".parse`, "", "", ""},
		failedTest{"does_not_panic", "half(2);", "", "", ""},
	)
	r.comparesTests(t, "jam", "* 100 +")
	r, _ = program.record(t, "./suite", "--nocapture", "a_panics", "helper_second")
	r.checkTests(t, failedTest{"helper", "assert_eq!(half(n)", "5", "4", ""})
	_, recorded = program.record(t, "./suite", "--nocapture", "a_panics")
	expect(t, recorded, "failed", false)

	r, _ = program.record(t, "./suite", "--ignored", "--test-threads=2")
	_, d := r.diagnose(t)
	expect(t, d, "kind", "signal", "test", "tests::crashes", "line", r.line(t, "read_volatile"))
}

func TestGoTests(t *testing.T) {
	t.Parallel()
	program := buildSuite(t, "go/stock_test.go", "go test -c -race=false -gcflags='-N -l' -o suite")
	r, _ := program.record(t, "./suite")
	_, d := r.diagnose(t)
	expect(t, d, "kind", "panic", "test", "TestPanics/inner", "line", r.line(t, "sizes[at]"), "tests.1.name", "TestQty", "tests.1.line", r.line(t, "qty = %d"))
	r.checkTests(t,
		failedTest{"TestQty", "qty = %d", "8", "10", "strconv.ParseInt"},
		failedTest{"Table", "half(%d)", "2", "3", halves},
		failedTest{"n_is_7", "expected %d", "6", "7", "half(n) * 2"},
		failedTest{"Helper", "same(t, half(12)", "6", "7", halves},
		failedTest{"Testify", "equal(t, 1001", "1000", "1001", halves},
		failedTest{"Silent", "t.Fail()", "", "", halves},
	)
	r.comparesTests(t, "TestQty", "strconv.ParseInt")
	r, _ = program.record(t, "./suite", "-test.v", "-test.run", "Sub")
	r.checkTests(t, failedTest{"n_is_9", "expected %d", "8", "9", ""})
}

func TestPytest(t *testing.T) {
	t.Parallel()
	program := buildSuite(t, "python/fast.cxx", "$cxx -shared -fPIC $(/usr/bin/python3-config --includes) fast.cxx -o fast.so")
	pytest := func(test string) (session, webtest.Reply) {
		r, _ := program.record(t, "/usr/bin/python3", "-m", "pytest", "-p", "no:cacheprovider", "-k", test)
		return r.diagnose(t)
	}
	s, d := pytest("first")
	expect(t, d, "kind", "signal", "test", "test_fast.py::test_first", "line", s.line(t, "PyList_GET_ITEM"))
	s, d = pytest("positive")
	expect(t, d, "kind", "assertion", "test", "test_fast.py::test_positive", "line", s.line(t, "assert(value"))
	const order = `{'café': [1.5, None, True], 'ids': (1180591620717411303424, b'x'), 3: {4}}`
	expect(t, d, "python_frames.0.function", "test_positive", "python_frames.0.line", 14, "python_frames.0.locals.0.value", order)
	expect(t, s.call("backtrace"), "python_frames.1.function", "pytest_pyfunc_call")
	s.prints("number", "-3", `order["café"][-1]`, "True", "len(order)", "3")
	_, d = pytest("half")
	expect(t, d, "kind", "test", "test", "test_fast.py::test_half", "line", 5, "actual", "15", "expected", "16", "next.tool", "output")
	contains(t, d.Str("failure"), "pure Python")
	if strings.Contains(d.Text, " -g") {
		t.Errorf("advises -g: %s", d)
	}
}
