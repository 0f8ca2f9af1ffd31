package e2e

import (
	"strings"
	"testing"

	"github.com/rrscope/rrscope/web/webtest"
)

// afters lists the values that a page of writes left.
func afters(history webtest.Reply) string {
	var values []string
	for _, write := range history.List("writes") {
		values = append(values, write.Str("after"))
	}
	return strings.Join(values, " ")
}

func TestHistory(t *testing.T) {
	t.Parallel()
	s := bug(t, "writes.c", args{"stdin": "ab"}).open(t)
	whole := func(expression string) webtest.Reply { return s.call("value_history", args{"expression": expression}) }
	s.runTo("// summed")
	s.runTo("// summed")
	equal(t, afters(whole("sum")), "0 1 3 6 10") // of this call alone

	s.runTo("// written")
	balance := whole("account->balance")
	equal(t, afters(balance), "0 5 5 15 25185")
	expect(t, balance, "writes.0.via", "memset", "writes.2.line", s.line(t, "// the same"), "writes.3.thread_id", 2, "writes.4.via", "system call read")
	equal(t, afters(whole("account->level")), "3")

	equal(t, afters(whole("limit")), "4")
	equal(t, afters(whole("quiet")), "0")
	expect(t, s.call("value_history", args{"expression": "big[100]"}), "total", 2, "writes.1.line", s.line(t, "// once more"), "writes.1.via", "memset")

	for condition, want := range map[string]string{
		"new == old": "0 5", "thread == 2": "15", "$new > 10 && old < 15": "15", "new * 0.5 > 7.4": "15 25185", "account->balance == 5": "5 5",
	} {
		equal(t, afters(s.call("value_history", args{"expression": "account->balance", "condition": condition})), want)
	}
	expect(t, s.call("value_history", args{"expression": "account->balance", "condition": "100 / old == 20"}), "total", 2, "unreadable", 2)
	s.fails("names limit", "value_history", args{"expression": "counter", "condition": "new > limit"})
	s.fails("==", "value_history", args{"expression": "counter", "condition": "new = 2"})
	equal(t, afters(s.call("value_history", args{"expression": "counter", "newest_first": true, "limit": 2, "cursor": "1"})), "2999 2998")
	expect(t, s.call("value_history", args{"expression": "limit", "reads": true, "newest_first": true, "limit": 2}),
		"total", 20001, "writes.0.after", "4", "writes.1.read", true, "writes.1.line", s.line(t, "seen += limit"))

	expect(t, whole("counter"), "total", 3000)
	page := s.call("value_history", args{"expression": "counter", "cursor": "2997", "limit": 2})
	equal(t, afters(page), "2998 2999")
	s.fails("120 bytes", "value_history", args{"expression": "*account"})

	s.call("goto", args{"moment": page.Str("writes.0.moment")})
	equal(t, s.print("counter"), "2998")
}
