package e2e

import (
	"strings"
	"testing"

	"github.com/rrscope/rrscope/web/webtest"
)

// column joins one field of a page's hits.
func column(page webtest.Reply, field string) string {
	var values []string
	for _, hit := range page.List("hits") {
		values = append(values, hit.Str(field))
	}
	return strings.Join(values, ", ")
}

func TestACountIsOfEntries(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"-O0", "-O2"} {
		t.Run(level, func(t *testing.T) {
			t.Parallel()
			s := recorded(t, "entries.cc", level).open(t)
			for location, want := range map[string]int{"drain": 3, "partial": 10, "shape::~shape": 1} {
				expect(t, s.allCalls(args{"location": location}), "total", want)
			}
			expect(t, s.allCalls(args{"location": "drain", "condition": "*n < 5"}), "total", 0)
			if recursive := s.allCalls(args{"location": "count_down"}); level == "-O0" {
				expect(t, recursive, "total", 7)
				equal(t, recursive.Has("note"), false)
			} else {
				contains(t, recursive.Str("note"), "turned into a loop")
			}

			for function, by := range map[string]string{"parse": "an exception", "leap": "a longjmp"} {
				page := s.allCalls(args{"location": function, "return_values": true, "caller": true})
				equal(t, column(page, "return_value"), "10, <left by "+by+">, 30")
				expect(t, page, "hits.1.threw", true, "hits.0.caller.function", "main", "hits.0.caller.line", s.line(t, function+"(i)"))
			}
			equal(t, column(s.allCalls(args{"location": "forward", "return_values": true}), "return_value"), "11, 19, 27")

			expect(t, s.allCalls(args{"location": "outer", "condition": "x == 4", "return_values": true}),
				"total", 1, "hits.0.function", "outer", "hits.0.args.x", "4", "hits.0.return_value", "19")
			expect(t, s.allCalls(args{"location": "triple", "condition": "x == 5", "caller": true}),
				"total", 1, "hits.0.function", "triple", "hits.0.inlined", true, "hits.0.args.x", "5", "hits.0.caller.function", "outer")

			for _, function := range []string{"outer", "triple"} {
				hit := s.allCalls(args{"location": function, "limit": 1}).Get("hits.0")
				expect(t, s.call("goto", args{"moment": hit.Str("moment")}), "location.function", function)
				equal(t, s.print("x"), hit.Str("args.x"))
			}

			for _, condition := range []string{"p->v == 1", "p->v * 0.5 == 0.5"} { // the log can test the first, and only gdb the second
				page := s.allCalls(args{"location": "look", "condition": condition})
				expect(t, page, "total", 1, "unreadable", 1)
				contains(t, page.Str("note"), "Cannot access memory")
			}
			s.fails("==", "calls", args{"location": "parse", "condition": "x=2"})
		})
	}
}

func TestFunctionsThatTheLoaderChooses(t *testing.T) {
	t.Parallel()
	s := recorded(t, "entries.cc", "-O0").open(t)
	for _, function := range []string{"strspn", "memcpy", "strlen"} {
		page := s.allCalls(args{"location": function, "caller": true})
		equal(t, strings.Count(column(page, "caller.function"), "main"), 3)
		expect(t, page, "hits.0.function", function)
	}
	s.call("breakpoint_set", args{"location": "strspn"})
	expect(t, s.call("breakpoint_list"), "breakpoints.0.location", "strspn")
	for _, motion := range []string{"continue", "continue", "reverse_continue"} {
		expect(t, s.call(motion), "reason", "breakpoint-hit", "user_frame.line", s.line(t, "// spanned"))
	}
	s.call("breakpoint_set", args{"location": "memcpy"})
	expect(t, s.call("continue"), "breakpoint_id", 2, "user_frame.line", s.line(t, "memcpy(copy"))

	child := recorded(t, "bugs/others.c").open(t)
	forked := child.client.Call(t, "trace_processes", args{"trace": child.trace}).Int("processes.1.pid")
	expect(t, child.open(t, args{"pid": forked}).allCalls(args{"location": "strlen", "return_values": true}), "total", 1)
}

func TestAHistoryKeepsToItsCallAndLine(t *testing.T) {
	t.Parallel()
	s := recorded(t, "entries.cc", "-O0").open(t)
	s.runTo("// thrown")
	equal(t, afters(s.call("value_history", args{"expression": "total"})), "1 3")

	s = recorded(t, "entries.cc", "-O2").open(t)
	expect(t, s.call("value_history", args{"expression": "sink", "condition": "new == 7", "limit": 1}),
		"writes.0.function", "triple", "writes.0.line", s.line(t, "// a store of its own"))
}

func TestWritesByOthers(t *testing.T) {
	t.Parallel()
	s := recorded(t, "bugs/others.c").open(t)
	end := s.runTo("// end")
	history := func(expression, values string) webtest.Reply {
		t.Helper()
		reply := s.call("value_history", args{"expression": expression})
		equal(t, afters(reply), values)
		return reply
	}
	for field, reply := range map[string]webtest.Reply{"// in the child": history("*balance", "100 -42"), "// in the borrower": history("borrowed", "7")} {
		write := lastOf(t, reply, "writes")
		expect(t, write, "line", s.line(t, field))
		equal(t, write.Int("pid") != end.Int("pid"), true)
	}
	expect(t, history("*scratch", "5 0"), "writes.1.via", "system call madvise", "writes.1.line", s.line(t, "madvise("))
	expect(t, history("*mapped", "1 9"), "writes.1.via", "system call pwrite64", "writes.1.line", s.line(t, "pwrite("))
	expect(t, history("box.name", "3 0 72340172838076673 0"), "writes.1.via", "memset", "writes.3.via", "memcpy")
	equal(t, history("grown[100]", "4 8").Has("writes.0.address"), true)
	expect(t, s.call("allocation", args{"expression": "churned"}), "state", "freed", "total", 200000) // more than one batch of the log
	owners := history("second[4]", "1 2")
	expect(t, owners, "writes.0.earlier_owner", true)
	equal(t, owners.Has("writes.1.earlier_owner"), false)

	contains(t, s.call("watchpoint_set", args{"expression": "*balance"}).Str("note"), "shared")
	stop := s.call("reverse_continue")
	expect(t, stop, "location.line", s.line(t, "// opened"), "watchpoint.before", "0", "watchpoint.after", "100")
	contains(t, stop.Str("note"), "from 100 to -42")
	s.call("breakpoint_delete", args{"breakpoint_id": stop.Int("watchpoint.watchpoint_id")})
	for expression, line := range map[string]string{"*scratch": "madvise(", "*mapped": "pwrite(", "borrowed": "vfork("} {
		s.call("goto", args{"moment": end.Str("moment")})
		id := s.call("watchpoint_set", args{"expression": expression}).Int("watchpoint_id")
		stop := s.call("reverse_continue")
		expect(t, stop, "user_frame.line", s.line(t, line))
		s.call("breakpoint_delete", args{"breakpoint_id": id})
	}
}
