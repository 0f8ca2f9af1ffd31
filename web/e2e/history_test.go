package e2e

import (
	"fmt"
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
	whole := func(expression string) webtest.Reply {
		for {
			if reply := s.call("value_history", args{"expression": expression}); reply.Bool("complete") {
				return reply
			} else if reply.Has("cursor") { // waits for more
				s.call("value_history", args{"expression": expression, "cursor": fmt.Sprint(reply.Int("total"))})
			}
		}
	}
	s.runTo("// summed")
	s.runTo("// summed")
	equal(t, afters(whole("sum")), "0 1 3 6 10") // of this call alone

	s.runTo("// written")
	balance := whole("account->balance")
	equal(t, afters(balance), "0 5 5 15 25185")
	expect(t, balance, "writes.0.via", "memset", "writes.2.line", s.line(t, "// the same"), "writes.3.thread_id", 2, "writes.4.via", "system call read")
	equal(t, afters(whole("account->level")), "3")

	limit := whole("limit")
	equal(t, afters(limit), "4")
	contains(t, limit.Str("span"), "not all listed")
	s.origin("quiet", "constant", "quiet = 0") // read too often to watch, and never changed by a write

	s.call("value_history", args{"expression": "counter"})
	s.call("interrupt") // the search that runs ahead resumes with no gap and no repeat
	expect(t, whole("counter"), "total", 3000)
	page := s.call("value_history", args{"expression": "counter", "cursor": "2997", "limit": 2})
	equal(t, afters(page), "2998 2999")
	s.fails("120 bytes", "value_history", args{"expression": "*account"})

	s.call("goto", args{"moment": page.Str("writes.0.moment")})
	equal(t, s.print("counter"), "2998")
}
