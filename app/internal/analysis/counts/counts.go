// Package counts says how often lines of source ran.
package counts

import (
	"context"
	"maps"
	"slices"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/routine"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/internal/gdb"
	"github.com/rrscope/rrscope/app/internal/rr"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/session"
)

const (
	// limit is how far one statement is counted. Past it, the program runs that statement at full speed.
	limit    = 100_000
	maxLines = 2001
	// maxFunctions bounds the copies that are read, since a line of a template may have thousands.
	maxFunctions = 200
)

// Request names lines of a file.
type Request struct {
	session.Ref
	analysis.When
	File        string // as the debug info has it
	First, Last int
}

// Count is how often a line ran.
type Count struct {
	Runs    int
	AtLeast bool
}

// Counts holds the lines that have code.
type Counts struct {
	Lines map[int]Count
	Note  string // what they cannot be relied on for, or why there are none
}

// Ask counts the runs of some lines in the whole of a process.
func Ask(ctx context.Context, s *analysis.Desk, request Request) (Counts, error) {
	return analysis.FromSession(ctx, s, request.Ref, request.When, nil, func(ctx context.Context, p analysis.Standpoint) (Counts, error) {
		return At(ctx, s, p, request.File, request.First, request.Last)
	})
}

// At is Ask for a standpoint, where the lines' code must be loaded.
func At(ctx context.Context, s *analysis.Desk, p analysis.Standpoint, file string, first, last int) (Counts, error) {
	if first = max(first, 1); last-first >= maxLines {
		return Counts{}, fault.New(fault.Limit, "At most %d lines are counted at a time.", maxLines)
	}
	terms := struct {
		Pid         int
		Began       int64
		File        string
		First, Last int
	}{p.Target.Process.Pid, p.Target.Program().Event, file, first, last}
	return answers.Recall(ctx, s.Answers, answers.Ask(p.Trace.ID, "counts", terms), func() (counts Counts, err error) {
		err = s.Drive(ctx, p.Target, func(r *analysis.Probe) error {
			if !r.HasLog() {
				return rr.NeedsLog("Counting lines")
			} else if err := r.Seek(p.At); err != nil {
				return err
			}
			counts, err = count(routine.NewLoader(r), file, first, last)
			return err
		})
		return counts, err
	})
}

func count(l *routine.Loader, file string, first, last int) (counts Counts, err error) {
	statements, err := gdb.Run[map[int][]uint64](l.Ctx, l.Scripts, "routines.statements_of", struct {
		File  string `json:"file"`
		First int    `json:"first"`
		Last  int    `json:"last"`
	}{file, first, last})
	if err != nil {
		return counts, err
	} else if len(statements) == 0 {
		return counts, fault.New(fault.NotFound, "None of these lines has code that is loaded at this moment.")
	}
	copies, hits, functions := map[int][][]uint64{}, map[uint64]int{}, map[*routine.Function]bool{}
	for line, addresses := range statements {
		if copies[line], err = copiesOf(l, routine.Row{File: file, Line: line}, addresses, functions); err != nil {
			return counts, err
		}
		for _, address := range slices.Concat(copies[line]...) {
			hits[address] = 0
		}
	}
	if err := countHits(l, hits); err != nil {
		return counts, err
	}
	counts.Lines = map[int]Count{}
	for line := range copies {
		counts.Lines[line] = total(copies[line], hits)
	}
	if slices.ContainsFunc(slices.Collect(maps.Keys(functions)), func(f *routine.Function) bool { return f.Optimised }) {
		counts.Note = "This code is optimised, so the counts are of the compiler's instructions, which may serve several turns or lines at once."
	}
	return counts, nil
}

func copiesOf(l *routine.Loader, line routine.Row, addresses []uint64, functions map[*routine.Function]bool) (copies [][]uint64, err error) {
	within := map[*routine.Function][]uint64{}
	for _, address := range addresses {
		f, err := l.Function(address)
		if err != nil {
			return nil, err
		} else if f == nil {
			continue
		}
		if functions[f] = true; len(functions) > maxFunctions {
			return nil, fault.New(fault.Limit, "These lines are in more than %d functions, and were not counted.", maxFunctions).Then("List fewer.")
		}
		if address == f.Entry.Start() {
			address = f.Body
		}
		within[f] = append(within[f], address)
	}
	for f, statements := range within {
		copies = append(copies, f.Copies(line, statements)...)
	}
	return copies, nil
}

// countHits counts each address up to the limit.
func countHits(t timeline.Timeline, hits map[uint64]int) error {
	for q, more := (timeline.Query{}), true; more; {
		q.Sites, more = nil, false
		for _, address := range slices.Sorted(maps.Keys(hits)) {
			if hits[address] < limit {
				q.Sites = append(q.Sites, timeline.Site{Address: address})
			}
		}
		if len(q.Sites) == 0 {
			break
		}
		found := make([]int, len(q.Sites))
		err := t.Forward(q, func(r *timeline.Record) error {
			// By then its neighbours in a loop have reached the limit too, and need no search of their own.
			if more = found[r.Site] == 2*limit; more {
				q.From = r.At
				return timeline.Done
			}
			found[r.Site]++
			return nil
		})
		if err != nil {
			return err
		}
		for i, site := range q.Sites {
			hits[site.Address] += found[i]
		}
	}
	return nil
}

// total adds up the copies of a line. Each ran as often as its busiest piece.
func total(copies [][]uint64, hits map[uint64]int) (count Count) {
	for _, pieces := range copies {
		count.Runs += hits[slices.MaxFunc(pieces, func(a, b uint64) int { return hits[a] - hits[b] })]
	}
	return Count{min(count.Runs, limit), count.Runs >= limit}
}
