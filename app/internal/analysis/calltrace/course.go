package calltrace

import (
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis/routine"
	"github.com/rrscope/rrscope/app/internal/flow"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/x86"
)

// This file finds the lines that a call ran, from the timeline alone.

const (
	maxSteps = 1500
	// shortFold is how many runs of lines are shown although they are repeats.
	shortFold = 3
	// Of a fold, so many turns at each end are listed.
	firstTurns, lastTurns = 3, 2
	maxStores             = 8
	maxTurnLines          = 24
)

// stretch is the part of a call from one look at it to the next.
type stretch struct {
	at     moment.Moment
	row    routine.Row // that it starts in
	lines  []int
	stores []store
}

// store is one write to memory outside the call's frame.
type store struct {
	Address     uint64   `json:"address"`
	Size        uint64   `json:"size"`
	ThreadLocal bool     `json:"thread_local"`
	PC          uint64   `json:"pc"`
	Names       []string `json:"names"`
}

// run is one run of a line.
type run struct {
	stretch
	site int       // its first
	way  flow.Edge // of its last branch, if From is set
	news bool      // it reached an instruction, or took a way, for the first time
}

// step is a run, or else a fold.
type step struct {
	run
	fold *fold
}

// fold is runs that were no news. A turn starts each time that the first of them comes round.
type fold struct {
	first   []run // one more than shortFold at most
	lines   []int
	turns   int
	skipped bool
	kept    []stretch // the first turns, the one after them, and the last
	since   int       // how many turns have started since the latest skip
}

// spot is what a site is.
type spot struct {
	row    routine.Row
	fork   *flow.Block
	target *x86.Operand // that it stores to
	lastIn int          // the number of the latest run that it was part of, or 0
	ways   []*flow.Block
}

// course takes the hits of a call, and makes steps of them.
type course struct {
	routine.Call
	sites []timeline.Site
	spots []spot

	steps   []step
	current run
	runs    int
	ready   bool
}

func newCourse(call routine.Call, ready bool) *course {
	c := &course{Call: call, ready: ready}
	for _, block := range call.Blocks {
		for _, in := range block.Code {
			site, s := call.Site(in.Address), spot{row: call.RowAt(in.Address), target: storeOf(call.Graph, in)}
			if in.Address == block.Last().Address && block.Chooses() {
				s.fork = block
			} else if s.target != nil {
				site.Program, site.Values = routine.AddressOf(site.Program, *s.target).Register(rsp.RCX), 2
			} else if !call.StartsStatement(in.Address) && in.Address != call.Ready {
				continue
			}
			c.sites, c.spots = append(c.sites, site), append(c.spots, s)
		}
	}
	return c
}

// storeOf returns the memory that an instruction writes, unless that is sure to be in the frame.
func storeOf(g *flow.Graph, in x86.Instruction) *x86.Operand {
	for _, o := range in.Outputs() {
		if o.Kind == x86.Memory && !g.PointsIntoFrame(o.Base, in.Address) {
			return &o
		}
	}
	return nil
}

// Visit implements routine.Walker.
func (c *course) Visit(r *timeline.Record) (news bool, err error) {
	if c.ready = c.ready || r.At.PC == c.Ready; !c.ready {
		return true, nil
	}
	s := &c.spots[r.Site]
	if c.runs == 0 || s.lastIn == c.runs || (s.row.Line != 0 && s.row != c.current.row) {
		if c.closeRun(); len(c.steps) >= maxSteps {
			return false, timeline.Done
		}
		c.runs++
		c.current = run{stretch: stretch{at: r.At, row: s.row, stores: c.current.stores[:0]}, site: r.Site}
	}
	news, s.lastIn = s.lastIn == 0, c.runs
	if s.fork != nil {
		to := c.Way(s.fork, r)
		if c.current.way = (flow.Edge{From: s.fork, To: to}); !slices.Contains(s.ways, to) {
			news, s.ways = true, append(s.ways, to)
		}
	} else if s.target != nil && len(c.current.stores) < maxStores {
		written := store{Address: r.Values[0], Size: uint64(s.target.Size), ThreadLocal: s.target.ThreadLocal, PC: r.At.PC}
		if s.target.Base == int(rsp.RDI) && c.InstructionAt(r.At.PC).Repeated {
			written.Size *= r.Values[1]
		}
		c.current.stores = append(c.current.stores, written)
	}
	c.current.news = c.current.news || news
	return news, nil
}

// Awaits implements routine.Walker.
func (c *course) Awaits(site int) bool { return c.spots[site].lastIn == 0 }

// Skip implements routine.Walker.
func (c *course) Skip() {
	c.closeRun()
	if f := c.steps[len(c.steps)-1].fold; f != nil {
		f.skipped, f.since = true, 0
	}
	c.runs++
	c.current = run{}
}

// finish shows the last run, since it says how the call ended.
func (c *course) finish() []step {
	c.current.news = true
	c.closeRun()
	c.current = run{}
	return c.steps
}

func (c *course) closeRun() {
	r := c.current
	if r.at.IsZero() {
		return
	}
	if r.news {
		c.unfoldShort()
		c.steps = append(c.steps, step{run: r.clone()})
		return
	}
	if c.steps[len(c.steps)-1].fold == nil {
		c.steps = append(c.steps, step{run: r.clone(), fold: &fold{}})
	}
	last := &c.steps[len(c.steps)-1]
	last.fold.add(&c.current, r.site == last.site)
}

func (r run) clone() run {
	r.lines, r.stores = []int{r.row.Line}, slices.Clone(r.stores)
	return r
}

func (c *course) unfoldShort() {
	if len(c.steps) == 0 {
		return
	}
	if f := c.steps[len(c.steps)-1].fold; f != nil && len(f.first) <= shortFold {
		c.steps = c.steps[:len(c.steps)-1]
		for _, r := range f.first {
			c.steps = append(c.steps, step{run: r})
		}
	}
}

func (f *fold) add(r *run, startsTurn bool) {
	if len(f.first) <= shortFold {
		f.first = append(f.first, r.clone())
	}
	if !slices.Contains(f.lines, r.row.Line) {
		f.lines = append(f.lines, r.row.Line)
	}
	if startsTurn {
		f.turns, f.since = f.turns+1, f.since+1
		var reused stretch
		if oldest := firstTurns + 1; len(f.kept) == oldest+lastTurns {
			reused = f.kept[oldest]
			f.kept = slices.Delete(f.kept, oldest, oldest+1)
		}
		f.kept = append(f.kept, stretch{at: r.at, row: r.row, lines: reused.lines[:0], stores: reused.stores[:0]})
	}
	turn := &f.kept[len(f.kept)-1]
	if len(turn.lines) < maxTurnLines && !slices.Contains(turn.lines, r.row.Line) {
		turn.lines = append(turn.lines, r.row.Line)
	}
	turn.stores = append(turn.stores, r.stores[:min(len(r.stores), maxStores-len(turn.stores))]...)
}

// listed returns the turns to look at. If gap is not -1, that one stands for so many turns.
func (f *fold) listed() (turns []stretch, gap, times int) {
	turns, gap = f.kept, firstTurns
	if f.skipped { // the turn that was under way at the skip has lost its middle
		gap = max(0, min(gap, len(turns)-f.since-1))
		turns = slices.Concat(turns[:gap+1], turns[max(gap+1, len(turns)-f.since):])
	} else if f.turns == len(turns) {
		return turns, -1, 0
	}
	turns[gap].lines, turns[gap].stores = f.lines, nil
	return turns, gap, f.turns - len(turns) + 1
}
