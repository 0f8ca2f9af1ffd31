package routine

import (
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/gdb"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/x86"
)

// End is how a call ended. It is zero if the call was still running when its thread or the timeline ended.
type End struct {
	// At is just before the instruction that left the call. For a Go panic it is only some time after.
	At  moment.Moment
	How How
}

// How is a way for a call to end.
type How int

// The ways.
const (
	Unfinished How = iota
	Returned
	// Left is by an instruction of another function at the call's own slot: the return of one that
	// it jumped to, or the jump to a handler in its caller. Loader.Settle tells which.
	Left
	Unwound // by an exception, a panic or a longjmp
)

// stackLimit is the usual limit of a thread's stack.
const stackLimit = 8 << 20

// Follow visits the hits of some sites from a moment of a call until it ends. The first record may be at that moment.
// If the visitor ends the search, the result is nil. An eager search suits a visitor that goes to each record.
func (c Call) Follow(t timeline.Timeline, from moment.Moment, sites []timeline.Site, eager bool, visit timeline.Visitor) (*End, error) {
	return c.follow(t, timeline.Query{Sites: sites, From: from, Eager: eager}, visit)
}

func (c Call) follow(t timeline.Timeline, q timeline.Query, visit timeline.Visitor) (*End, error) {
	sites, from := q.Sites, q.From
	q.Sites = slices.Clip(sites)
	for _, address := range c.exits() {
		if !slices.ContainsFunc(sites, func(s timeline.Site) bool { return s.Address == address }) {
			q.Sites = append(q.Sites, c.Site(address))
		}
	}
	if c.Goroutine == 0 {
		above := timeline.Range{Start: c.Slot, End: c.Slot + stackLimit}
		if above.Holds(c.Top) {
			above.End = c.Top
		}
		q.Watch, q.Ranges = timeline.Leaves, []timeline.Range{above}
	}
	end := &End{}
	err := t.Forward(q, func(r *timeline.Record) error {
		if r.Unreadable || (c.Goroutine == 0 && r.At.Tid != from.Tid) {
			return nil
		}
		at, how := r.At, c.endsBy(r, from)
		if r.Kind == timeline.Hit && r.Site < len(sites) && how != Unwound {
			if err := visit(r); err != nil {
				end = nil
				return err
			}
		}
		if how == Unfinished {
			return nil
		}
		*end = End{at, how}
		return timeline.Done
	})
	return end, err
}

// exits returns the instructions whose hits show that a call is over. Go has only these to go by.
func (c Call) exits() (addresses []uint64) {
	if c.Function == nil {
		return nil
	}
	for _, block := range c.Blocks {
		if block.Last().Flow == x86.Return {
			addresses = append(addresses, block.Last().Address)
		}
	}
	if c.watchesForSuccessor() && !slices.Contains(addresses, c.Body) {
		addresses = append(addresses, c.Body)
	}
	return addresses
}

// watchesForSuccessor reports whether another hit of the Body must be a new call in the place of this one.
func (c Call) watchesForSuccessor() bool {
	body := c.BlockAt(c.Body)
	return c.Goroutine != 0 && (len(body.Previous) == 0 || (body != c.Entry && len(body.Previous) == 1))
}

func (c Call) endsBy(r *timeline.Record, from moment.Moment) How {
	switch {
	case r.Kind == timeline.Leave && r.Range.Start == c.Slot:
		return Left
	case r.Kind == timeline.Leave:
		return Unwound
	case c.Function == nil || c.BlockAt(r.At.PC) == nil:
		return Unfinished
	case r.At.PC == c.Body && c.watchesForSuccessor() && !r.At.Same(from):
		return Unwound
	case c.InstructionAt(r.At.PC).Flow == x86.Return:
		return Returned
	}
	return Unfinished
}

// Settle goes to the end of a call that has one, and turns Left into Returned or Unwound.
func (l *Loader) Settle(end End) (End, error) {
	if end.How == Unfinished {
		return end, nil
	}
	if err := l.Seek(end.At); err != nil || end.How != Left {
		return end, err
	}
	in, err := l.InstructionAt(end.At.PC)
	if end.How = Unwound; in.Flow == x86.Return {
		end.How = Returned
	}
	return end, err
}

// Unwinder names what is leaving a call here, after Settle: an exception, a panic or a longjmp.
func (l *Loader) Unwinder(c Call) (string, error) {
	if c.Goroutine != 0 {
		return "a panic", nil
	}
	frame, err := l.Select(l.Ctx, gdb.Selection{Tid: l.Stop().Tid})
	switch {
	case strings.Contains(frame.Function, "longjmp") || strings.HasPrefix(frame.Library, "libc.") || strings.HasPrefix(frame.Library, "ld-musl"):
		return "a longjmp", err
	case !strings.Contains(strings.ToLower(frame.Function+frame.Library), "unw") && !strings.HasPrefix(frame.Library, "libgcc_s"):
		return "an exception or a jump", err
	case c.Function != nil && strings.HasSuffix(c.RowAt(c.Body).File, ".rs"):
		return "a panic", err
	}
	return "an exception", err
}

// Fate says what became of the process, for a call that never ended.
func (l *Loader) Fate() string {
	if _, execs := l.Target.Next(); execs {
		return "the process ran another program"
	} else if analysis.CutOff(l.Target.Trace, l.Target.Process) {
		return "the recording was cut off"
	}
	return "the process " + l.Target.Process.Ending()
}
