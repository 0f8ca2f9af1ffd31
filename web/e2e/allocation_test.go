package e2e

import "testing"

func TestAllocation(t *testing.T) {
	t.Parallel()
	r := bug(t, "blocks.cc", nil)
	s := r.open(t)
	s.runTo("// end")
	for _, c := range []struct{ expression, state, says, line string }{
		{"&local", "not-heap", "the stack of main", ""},
		{"&global", "not-heap", "the global global", ""},
		{"past", "not-heap", "0 bytes past the end of a 40-byte block", "new int[10]"},
		{"inner", "live", "offset 16 of a 40-byte block", "new int[10]"},
		{"resized", "live", "9000-byte block", "malloc(5000)"},
		{"sizes", "live", "20000-byte block", "sizes.resize"},
		{"recycled", "live", "has not been freed", "char* recycled"},
		{"middle", "freed", "offset 100000", "free(large)"},
		{"first", "freed", "dangles", "sizes.resize"},
		{"stale", "reused", "the pointer dangles", "free(stale)"},
		{"small", "reused", "the pointer dangles", "realloc(small"},
		{"foreign", "reused", "the pointer dangles", "delete foreign"},
	} {
		life := s.call("allocation", args{"expression": c.expression})
		expect(t, life, "state", c.state)
		if contains(t, life.Str("summary"), c.says); c.line != "" {
			s.cites(life, c.line)
		}
	}
	// An ending thread hands its cache of free blocks to free, which is no double free.
	expect(t, lastOf(t, s.call("allocation", args{"expression": "small"}), "events"), "event", "freed")

	child := r.inChild(t)
	child.runTo("// child")
	expect(t, child.call("allocation", args{"expression": "inner"}), "state", "freed",
		"events.0.line", r.line(t, "new int[10]"), "events.1.line", r.line(t, "delete[] numbers"))
}
