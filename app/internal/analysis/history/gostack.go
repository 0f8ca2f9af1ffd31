package history

import (
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rsp"
)

// goCall is a running call on a goroutine's stack. The runtime moves that stack to resize it, and the
// goroutine from thread to thread, so the call is known by its goroutine and its distance from the stack's top.
type goCall struct {
	replay.GoStack
	replay.Call
}

// goCallOf returns nil unless the call is on a goroutine's stack.
func goCallOf(r *analysis.Probe, call replay.Call) (*goCall, error) {
	stack, err := r.GoStackAt(r.Ctx, call.Base-8)
	if stack == nil {
		return nil, err
	}
	return &goCall{*stack, call}, err
}

// site notes the top of the stack and the stack pointer when the goroutine is at an address.
func (c *goCall) site(address uint64) []timeline.Site {
	program := timeline.Program{}.Require(rsp.Equals(analysis.GoroutineRegister, c.G))
	return []timeline.Site{{Address: address, Program: program.Word(analysis.GoroutineRegister, int64(c.TopAt-c.G)).Register(rsp.RSP), Values: 2}}
}

// isOurs reports whether a hit has so many bytes of this call on its stack.
func (c *goCall) isOurs(hit *timeline.Record, pushed uint64) bool {
	return hit.Values[0]-hit.Values[1] == c.Top-c.Base+pushed
}

// spans returns one for each place that the stack has during the call. whole has the address as of now.
func (c *goCall) spans(t timeline.Timeline, whole span, now moment.Moment) ([]span, error) {
	at := func(top uint64, from moment.Moment) span {
		moved := whole
		moved.Range, moved.from = timeline.Range{Start: whole.Range.Start + top - c.Top, End: whole.Range.End + top - c.Top}, from
		return moved
	}
	spans := []span{at(c.Top, now)}
	if now.PC != c.Entry || c.Level > 0 {
		entry, err := timeline.Last(t, timeline.Query{Sites: c.site(c.Entry), Until: now}, func(r *timeline.Record) bool { return c.isOurs(r, 8) })
		if err != nil {
			return nil, err
		} else if entry == nil {
			return nil, noStart(c.Function)
		}
		spans[0] = at(entry.Values[0], entry.At)
	}
	q := timeline.Query{Sites: c.site(c.Return), Watch: timeline.Writes, Ranges: []timeline.Range{timeline.Bytes(c.TopAt, 8)}, From: spans[0].from}
	err := t.Forward(q, func(r *timeline.Record) error {
		if r.Kind == timeline.Hit && !c.isOurs(r, 0) {
			return nil
		}
		if spans[len(spans)-1].until = r.At; r.Kind == timeline.Hit || r.After == 0 { // it has returned, or the goroutine has ended
			return timeline.Done
		}
		spans = append(spans, at(r.After, r.At))
		return nil
	})
	return spans, err
}
