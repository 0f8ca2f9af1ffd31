package control

import (
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/routine"
	"github.com/rrscope/rrscope/app/internal/flow"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/view"
)

// callerSearch is how many frames are searched for decisions.
const callerSearch = 64

// Finder answers questions about control on one replay. It keeps the functions that it has read, and leaves the replay anywhere.
type Finder struct{ *routine.Loader }

// New returns a finder.
func New(r *analysis.Probe) Finder { return Finder{routine.NewLoader(r)} }

// Decisions returns why the instruction at a moment ran: the deciding branches in the user's code,
// nearest first and up through the callers, one for each line and at most limit.
func (c Finder) Decisions(at moment.Moment, limit int) ([]Decision, error) {
	branches, err := c.Branches(at, replay.Selection{}, limit)
	if err != nil {
		return nil, err
	}
	return c.DescribeAll(branches)
}

// Branches is Decisions without the words and values, for a frame of any thread. An empty selection is the moment's own.
func (c Finder) Branches(at moment.Moment, selection replay.Selection, limit int) ([]Branch, error) {
	return c.BranchesWithin(at, selection, limit, callerSearch)
}

// BranchesWithin is Branches for so many calls.
func (c Finder) BranchesWithin(at moment.Moment, selection replay.Selection, limit, calls int) (found []Branch, err error) {
	if err := c.Seek(at); err != nil {
		return nil, err
	}
	if at, err = c.Now(); err != nil {
		return nil, err
	}
	if selection.Tid == 0 {
		selection.Tid = at.Tid
	}
	if _, err := c.Select(c.Ctx, selection); err != nil {
		return nil, err
	}
	stack, err := c.Running(selection.Level, calls)
	for i := 0; err == nil && i < stack.Len() && len(found) < limit; i++ {
		if !stack.IsUsers(i) {
			continue
		}
		var frame routine.Frame
		if frame, err = stack.Frame(i); err != nil || frame.Function == nil {
			continue
		}
		for address := frame.Address; err == nil && len(found) < limit; {
			var more []Branch
			want := limit - len(found)
			more, err = Deciding(c, frame.Call, address, at, want)
			for _, branch := range more {
				branch.Callers, address, at = i, branch.From.Last().Address, branch.At
				found = appendNew(found, branch)
			}
			if len(more) < want {
				break
			}
		}
	}
	return found, err
}

// appendNew keeps only the nearest branch of a line in each call.
func appendNew(found []Branch, branch Branch) []Branch {
	for _, earlier := range found {
		if earlier.Callers == branch.Callers && earlier.Function == branch.Function && earlier.row() == branch.row() {
			return found
		}
	}
	return append(found, branch)
}

func (b Branch) row() routine.Row { return b.RowAt(b.From.Last().Address) }

// Place returns the place of the branch.
func (b Branch) Place() view.Place { return b.PlaceOf(b.row()) }

// Turn returns where a branch led, in lines of source.
func (b Branch) Turn() (turn Turn) {
	row := b.row()
	var taken []routine.Row
	if b.To != nil {
		if taken = b.LinesAfter(row, b.To); len(taken) > 0 {
			turn.WentTo = taken[0].Line
		}
	}
	if len(b.From.Next) != 2 || b.To == nil {
		return turn
	}
	other := b.other()
	for _, line := range b.LinesAfter(row, other) {
		if line.Line != turn.WentTo {
			turn.NotTo = line.Line
			return turn
		}
	}
	switch b.Join(b.From) {
	case b.To:
		turn.Rest = "skipped"
	case other:
		turn.Rest = "ran"
	}
	return turn
}

func (b Branch) other() *flow.Block {
	if b.From.Next[0] == b.To {
		return b.From.Next[1]
	}
	return b.From.Next[0]
}
