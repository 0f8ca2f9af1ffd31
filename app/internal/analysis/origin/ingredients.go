package origin

import (
	"context"
	"errors"
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/origin/track"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/x86"
)

// Ingredient is a read or a write of memory on a value's way.
type Ingredient struct {
	track.Statement
	Memory    timeline.Range
	PC        uint64 // 0 for the value itself, and within a library
	Tid       int
	Goroutine uint64 // 0 outside Go
	Writes    bool
	OnStack   bool // of the thread that used it
}

// errComputed ends a chain at a computation, so that each operand can have one of its own.
var errComputed = errors.New("the value was computed")

// Ingredients follows a value back through all the operands that it was computed from, the nearest first,
// for so many statements. It stays within the process, and does not go round a loop again.
func Ingredients(ctx context.Context, s *analysis.Desk, p analysis.Standpoint, expression string, statements int) (found []Ingredient, err error) {
	e := expressionEntry(p, expression)
	err = s.Drive(ctx, p.Target, func(r *analysis.Probe) (err error) {
		l := &leg{Chain: newChain(s, statements), r: r, way: &track.Chain{}}
		l.brief = true
		if err := e.arrive(r); err != nil {
			return err
		}
		if l.t, err = newTracker(r); err != nil {
			return err
		}
		defer l.t.Close()
		if err := e.locate(l); err != nil || l.End.Reason != "" {
			return err
		}
		g := gatherer{left: statements, queue: []track.Use{l.way.Use}, expanded: map[track.Statement]bool{}}
		if l.way.Kind == x86.Memory {
			g.found = append(g.found, Ingredient{Memory: l.way.Range(), Tid: p.Selection.Tid, OnStack: track.IsOnStack(l.way.Start, l.way.Reader)})
		}
		err = g.gather(l.t)
		found = g.found
		return err
	})
	return found, err
}

type gatherer struct {
	found    []Ingredient
	queue    []track.Use
	expanded map[track.Statement]bool
	left     int
}

func (g *gatherer) gather(t *track.Tracker) error {
	for ; len(g.queue) > 0 && g.left > 0; g.queue = g.queue[1:] {
		way := &track.Chain{Use: g.queue[0], MaxHops: g.left, Quick: true, Prefer: func(*track.Hop) (int, error) { return -1, errComputed }}
		if err := t.Follow(way); err != nil && !errors.Is(err, errComputed) {
			return err
		}
		g.left -= max(1, len(way.Hops))
		for _, hop := range way.Hops {
			g.take(hop)
		}
	}
	return nil
}

func (g *gatherer) take(hop *track.Hop) {
	g.add(hop, track.Use{Item: hop.To, Reader: hop.Step}, true)
	read := []track.Use{hop.From, hop.Variable}
	for _, operand := range hop.Operands {
		if read = append(read, operand.Use, operand.Variable); !g.expanded[hop.Statement] {
			g.queue = append(g.queue, operand.Use)
		}
	}
	g.expanded[hop.Statement] = g.expanded[hop.Statement] || len(hop.Operands) > 0
	for _, use := range read {
		g.add(hop, use, false)
	}
}

func (g *gatherer) add(hop *track.Hop, use track.Use, writes bool) {
	step := use.Reader
	if step == nil || use.Kind != x86.Memory {
		return
	}
	in := Ingredient{Statement: hop.Statement, Memory: use.Range(), Tid: step.At.Tid, Writes: writes, OnStack: track.IsOnStack(use.Start, step)}
	if hop.Via == "" {
		in.PC = step.At.PC
	}
	if hop.IsGo() {
		in.Goroutine = step.Regs[analysis.GoroutineRegister]
	}
	if writes || !slices.Contains(g.found, in) {
		g.found = append(g.found, in)
	}
}
