package e2e

import (
	"testing"

	"github.com/rrscope/rrscope/web/webtest"
)

// Where an inlined function begins, one instruction is part of its caller too.
func TestAMomentKeepsItsInlinedFunction(t *testing.T) {
	t.Parallel()
	s := recorded(t, "bugs/choices.c", "-O2").open(t)
	s.call("breakpoint_set", args{"location": "fill", "temporary": true})
	outside := s.call("continue")
	inside := s.call("step")
	expect(t, outside, "location.function", "fill")
	expect(t, inside, "location.function", "clamp", "location.address", outside.Str("location.address"))
	for _, stop := range []webtest.Reply{outside, inside, outside} {
		at := args{"moment": stop.Str("moment")}
		expect(t, s.call("goto", at), "location.function", stop.Str("location.function"), "moment", stop.Str("moment"))
		expect(t, s.call("why"), "function", stop.Str("location.function"))
	}
	expect(t, s.call("why", args{"moment": inside.Str("moment")}), "function", "clamp")
	s.call("goto", args{"moment": inside.Str("moment")})
	equal(t, s.print("high"), "3")
}
