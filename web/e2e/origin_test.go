package e2e

import (
	"path/filepath"
	"testing"

	"github.com/rrscope/rrscope/web/webtest"
)

// bug builds and records a program of testdata/bugs.
func bug(t *testing.T, name string, extra args, flags ...string) recording {
	t.Helper()
	return record(t, shared.Client, shared.Config.Workspace, filepath.Join("testdata", "bugs", name), extra, flags...)
}

// inChild opens a session on the last process of the recording.
func (r recording) inChild(t *testing.T) session {
	t.Helper()
	return r.open(t, args{"pid": lastOf(t, r.client.Call(t, "trace_processes", args{"trace": r.trace}), "processes").Int("pid")})
}

// origin checks why a chain ends and, unless the text is empty, the line of its last hop.
func (s session) origin(expression, reason, text string) webtest.Reply {
	s.t.Helper()
	reply := s.call("value_origin", args{"expression": expression})
	expect(s.t, reply, "end.reason", reason)
	if text != "" {
		expect(s.t, lastOf(s.t, reply, "hops"), "line", s.line(s.t, text))
	}
	return reply
}

// made checks the line that last computed a value.
func (s session) made(expression, text, value string) webtest.Reply {
	s.t.Helper()
	reply := s.call("value_origin", args{"expression": expression, "depth": 20})
	s.computedBy(reply, text, value)
	return reply
}

func TestOrigin(t *testing.T) {
	t.Parallel()
	r := bug(t, "origins.cc", args{"stdin": "abcd42 word\n"})
	at := func(marker string, check func(*testing.T, session)) {
		t.Run(marker, func(t *testing.T) {
			t.Parallel()
			s := r.open(t)
			s.runTo("// " + marker)
			check(t, s)
		})
	}
	at("numbers", func(t *testing.T, s session) {
		chain := s.call("value_origin", args{"expression": "flipped.y", "depth": 20})
		expect(t, chain, "hops.0.action", "wrote it to flipped.y: returned by flip", "hops.1.action", "passed as an argument by numbers",
			"hops.4.action", "computed from whole, which was 5", "end.reason", "input")
		s.origin("widened", "constant", "same(0.25f)")
		s.made("open", "flags.open = argc", "true")
		s.made("flags.mode", "flags.mode = argc", "9")
		s.made("copy.tax", "order.tax = argc", "19")
		contains(t, s.origin("copy", "constant", "Order order{1").Str("followed"), "first 24 bytes")
		short := s.call("value_origin", args{"expression": "flipped.y", "depth": 2})
		expect(t, short, "end.reason", "depth")
		equal(t, len(short.List("hops")), 2)
		equal(t, s.print("half"), "2.5") // the session has not moved
		expect(t, s.follow(chain.Get("next")), "location.function", "halve")
	})
	at("containers", func(t *testing.T, s session) {
		s.made("sizes[0]", "argc * 41", "41")
		s.made("price", "argc * 43", "43")
		s.made("initial", "'M' + argc", "78 'N'")
		s.origin("tag_copy", "constant", `tag = "short"`)
		s.made("cells[1]", "argc * 47", "47")
		s.origin("cells", "allocated", "realloc(cells")
		s.origin("fresh[50]", "initial", "")
	})
	at("outside", func(t *testing.T, s session) {
		contains(t, s.origin("raw[1]", "input", "read(0, raw").Str("summary"), "descriptor 0")
		s.origin("scanned", "input", "scanf(")
		contains(t, s.origin("first", "input", "first = home[0]").Str("summary"), "environment")
		s.origin("now", "input", "time(nullptr)")
		contains(t, s.origin("limit", "initial", "limit = retries").Str("summary"), "Nothing wrote retries")
		s.fails("not stored anywhere", "value_origin", args{"expression": "limit + 1"})
		s.fails("No symbol", "value_origin", args{"expression": "nothing"})
	})
	at("uninitialised", func(_ *testing.T, s session) { s.origin("forgotten[1]", "uninitialized", "") })
	at("rewritten", func(_ *testing.T, s session) { s.origin("slot", "constant", "// again") })
	t.Run("child", func(t *testing.T) {
		t.Parallel()
		s := r.inChild(t)
		s.runTo("// child")
		expect(t, s.made("in_child", "argc * 53", "53"), "hops.2.thread_id", 2)
		expect(t, s.call("value_history", args{"expression": "result"}), "total", 2, "writes.1.after", "53")
	})
}

func TestOriginInOptimisedCode(t *testing.T) {
	t.Parallel()
	r := bug(t, "registers.c", nil, "-O2")
	crashed, _ := r.diagnose(t)
	crashed.made("size", "seed * 1001", "50050000")

	s := r.open(t)
	s.call("breakpoint_set", args{"location": "report"})
	s.call("continue")
	s.made("kept", "seed * 1001", "2002")
	s.call("frame_select", args{"frame_num": 1})
	expect(t, s.origin("doubled", "optimized-out", ""), "value", "2")
}

func TestOriginByTraps(t *testing.T) {
	t.Parallel()
	service := webtest.Start(t, func(s *webtest.Settings) { s.Timeline = "trap" })
	source := filepath.Join("testdata", "bugs", "origins.cc")
	s := record(t, service.Client, service.Config.Workspace, source, args{"stdin": "abcd42 word\n"}).open(t)
	s.runTo("// numbers")
	s.made("copy.tax", "order.tax = argc", "19")
	s.runTo("// uninitialised")
	s.origin("forgotten[1]", "uninitialized", "")
}
