package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/web/webtest"
)

// compare returns the reply, and its session in the failing run.
func (r recording) compare(t *testing.T, extra args) (session, webtest.Reply) {
	t.Helper()
	reply := r.client.Call(t, "compare", merged(args{"trace": r.trace}, []args{extra}))
	if reply.Str("passing.session_id") != reply.Str("failing.session_id") {
		r.adopt(t, reply.Get("passing"))
	}
	return r.adopt(t, reply.Get("failing")), reply
}

// comparesTests checks a failed test against those that passed beside it, given a line that it alone ran.
func (r recording) comparesTests(t *testing.T, test, alone string) {
	t.Run("compare", func(t *testing.T) {
		t.Parallel()
		_, c := r.compare(t, args{"test": test})
		expect(t, c, "passing.trace", r.trace)
		ran := slices.ContainsFunc(c.List("differences"), func(d webtest.Reply) bool {
			return d.Str("only_in") == "failing" && strings.Contains(d.Str("source"), alone)
		})
		if !ran || c.Int("passing.only_here") == 0 {
			t.Errorf("want %q in the failed test alone: %s", alone, c)
		}
	})
}

func TestCompare(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp(shared.Config.Workspace, "compare")
	if err != nil {
		t.Fatal(err)
	}
	program := testkit.Build(t, dir, "testdata/bugs/partings.c")
	run := func(t *testing.T, command ...string) recording {
		reply := shared.Call(t, "record", args{"command": command, "cwd": dir})
		return recording{shared.Client, reply.Str("trace"), filepath.Join(dir, "partings.c")}
	}
	failing := run(t, program, "ship", "us")
	contains(t, shared.CallErr(t, "compare", args{"trace": failing.trace}), "no passing run")
	passing := run(t, program, "ship", "US")

	t.Run("lines", func(t *testing.T) {
		_, d := failing.diagnose(t)
		expect(t, d, "alternatives.-1.tool", "compare", "alternatives.-1.arguments.passing", passing.trace)
		s, c := failing.compare(t, nil)
		expect(t, c, "passing.trace", passing.trace, "differences.0.only_in", "passing", "differences.0.line", s.line(t, "discount = 10"),
			"differences.0.decided_by.line", s.line(t, "if (home)"), "differences.0.decided_by.failing.values.home", "0",
			"differences.0.decided_by.passing.values.home", "1", "next.tool", "value_origin", "next.arguments.expression", "home")
		for _, d := range c.List("differences") {
			cause := d.Str("function") == "apply_discount" || d.Str("function") == "apply_shipping"
			equal(t, d.Bool("consequence"), !cause)
		}
		expect(t, c, "differences.-1.consequence", true)
		other := session{passing, t, c.Str("passing.session_id")}
		other.stoppedAt(other.call("goto", args{"moment": c.Str("differences.0.moment")}), "discount = 10")
		contains(t, s.follow(c.Get("next")).Text, "domestic")
		contains(t, s.call("report").Text, "Compared with", "only in the passing run", c.Str("passing.session_id"))
	})

	t.Run("calls", func(t *testing.T) {
		s, c := run(t, "env", "RATE=7", program, "bill").compare(t, args{"passing": run(t, "sh", "-c", "/bin/true; RATE=2 ./partings bill; exit").trace})
		equal(t, len(c.List("differences")), 0)
		equal(t, len(c.List("calls")), 1)
		expect(t, c, "calls.0.function", "fee", "calls.0.number", 2, "calls.0.differs.0", "result", "calls.0.failing.args.cents", "100",
			"calls.0.failing.result", "7", "calls.0.passing.result", "2")
		contains(t, s.follow(c.Get("next")).Text, "cents * rate")
	})

	t.Run("text", func(t *testing.T) {
		wrong, right := run(t, program, "quote", "2000"), run(t, program, "quote", "500")
		s, c := wrong.compare(t, args{"passing": right.trace, "text": " price -560\r\n"})
		expect(t, c, "suspects.0.line", s.line(t, "signed char"), "suspects.0.signs.0", "a conversion changed a number", "suspects.0.values.cents", "2000")
		for _, suspect := range c.List("suspects") {
			if strings.Contains(suspect.Str("source"), "cents / 5") && !suspect.Bool("unused") {
				t.Errorf("the price does not depend on the tax: %s", c)
			}
		}
		contains(t, shared.CallErr(t, "compare", args{"trace": wrong.trace, "passing": right.trace, "text": "price 7"}), "never printed")
		contains(t, shared.CallErr(t, "compare", args{"trace": wrong.trace, "passing": wrong.trace}), "with itself")
	})

	t.Run("a step left out", func(t *testing.T) {
		wrong, right := run(t, program, "stock", "10"), run(t, program, "stock", "3")
		s, c := wrong.compare(t, args{"passing": right.trace, "text": "orders 0"})
		expect(t, c, "suspects.0.line", s.line(t, "left < 10"), "suspects.0.unused", true, "suspects.0.signs.0", "it branched a new way")
	})

	t.Run("narrowed as it is read", func(t *testing.T) {
		wrong, right := run(t, program, "pack", "300"), run(t, program, "pack", "100")
		s, c := wrong.compare(t, args{"passing": right.trace, "text": "boxes 11"})
		expect(t, c, "suspects.0.line", s.line(t, "(int8_t *)"), "suspects.0.signs.0", "a conversion changed a number")
	})

	t.Run("builds", func(t *testing.T) {
		source, _ := os.ReadFile(passing.source)
		edited := filepath.Join(t.TempDir(), "partings.c")
		if err := os.WriteFile(edited, []byte("// A line\n// more.\n"+strings.Replace(string(source), "discount = 10", "discount = -10", 1)), 0o644); err != nil {
			t.Fatal(err)
		}
		later, _ := os.MkdirTemp(dir, "later")
		_, c := run(t, testkit.Build(t, later, edited), "ship", "US").compare(t, args{"passing": passing.trace})
		expect(t, c, "differences.0.only_in", "failing", "differences.0.changed", true, "differences.0.line", passing.line(t, "discount = 10")+2)
	})

	t.Run("programs", func(t *testing.T) {
		other := recorded(t, "bugs/writes.c")
		contains(t, shared.CallErr(t, "compare", args{"trace": failing.trace, "passing": other.trace}), "different programs", "partings", "writes")
	})
}
