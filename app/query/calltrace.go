package query

import (
	"context"
	"fmt"
	"maps"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
)

const (
	// shownTurns is how often a piece of a line is shown before its repeats are folded.
	shownTurns = 4
	// countedTurns is how often it is counted before the replay runs past it at full speed.
	countedTurns   = 2000
	maxChangeValue = 160
)

// TraceRequest asks for the course of a call.
type TraceRequest struct {
	session.Ref
	FrameNum *int `json:"frame_num,omitempty" min:"0" jsonschema:"The frame whose call to show. Default: the selected one."`
	view.Page
}

// CallTrace shows a frame's call from entry to return.
func (s *Service) CallTrace(ctx context.Context, request TraceRequest) (CallTrace, error) {
	return fromSession(ctx, s, request.Ref, request.FrameNum, func(ctx context.Context, p standpoint) (CallTrace, error) {
		trace, err := recall(ctx, s, ask(p.trace.ID, "call_trace", p.terms("", 0)), func() (CallTrace, error) {
			t := &tracer{tid: p.selection.Tid, visits: map[uint64]int{}}
			err := s.driveFrom(ctx, p, func(r *probe) error { return t.trace(r, p.selection.Level) })
			if err != nil && ctx.Err() != nil && len(t.Steps) > 0 {
				t.Ending, err = "The query was interrupted here.", nil
			}
			return t.CallTrace, err
		})
		if err != nil {
			return trace, err
		}
		trace.Steps, trace.More, err = view.PageOf(trace.Steps, request.Page)
		return trace, err
	})
}

// tracer follows one call by a breakpoint on each of its lines.
type tracer struct {
	CallTrace
	call   replay.Call
	tid    int
	traps  rsp.Traps
	visits map[uint64]int
	values map[string]string // the locals at the last look
	fold   *fold             // the run of repeats under way
}

type fold struct {
	first, last int // lines
	turns       map[uint64]int
	uncounted   bool
}

func (t *tracer) trace(r *probe, level int) (err error) {
	if t.call, err = r.CallAt(r.ctx, level, true); err != nil {
		return err
	}
	if t.call.Entry == 0 {
		return fault.New(fault.Invalid, "There is no debug info for %s, so its lines are unknown.", t.call.Place()).
			Then("Select a frame of your own code with frame_select, or give its frame_num.")
	}
	if err := r.enter(t.call, t.tid); err != nil {
		return err
	}
	entry, err := r.Here()
	if err != nil {
		return err
	}
	t.Place, t.Steps = t.call.Place(), []TraceStep{}
	if line, ok := t.call.Lines[t.call.Entry]; ok {
		t.Line = view.Number(line)
	}
	t.traps = rsp.Traps{rsp.At(t.call.Entry): "", rsp.At(t.call.Return): rsp.Equals(rsp.RSP, t.call.Base).String()}
	for address := range t.call.Lines {
		t.traps[rsp.At(address)] = ""
	}
	for t.Ending == "" && err == nil {
		err = t.advance(r, entry)
	}
	t.closeFold()
	return err
}

func (t *tracer) advance(r *probe, entry replay.Position) error {
	stop, err := r.Run(replay.Forward, t.traps)
	if err != nil || (stop.Tid != t.tid && !replay.AtBoundary(stop)) {
		return err
	}
	regs, err := r.Registers()
	switch pc, sp := regs[rsp.RIP], regs[rsp.RSP]; {
	case err != nil:
		return err
	case replay.AtBoundary(stop):
		return t.endUnreturned(r)
	case pc == t.call.Return && sp == t.call.Base:
		t.Returned, t.Ending = true, "It returned."
		t.ReturnValue, err = r.ReturnValue(r.ctx, t.call.Entry, entry.Regs[rsp.RDI])
		t.ReturnValue = view.Shorten(t.ReturnValue, 2000)
		return err
	case pc == t.call.Entry && sp >= t.call.Base-8:
		t.Ending = "It did not return: an exception or a jump left it during the last line shown."
		return nil
	case pc == t.call.Entry:
		return t.skipNested(r, sp)
	default:
		return t.atLine(r, pc)
	}
}

// skipNested runs past a recursive call.
func (t *tracer) skipNested(r *probe, sp uint64) error {
	back, err := r.word(sp)
	if err != nil {
		return err
	}
	traps := rsp.Traps{}
	for trap := range t.traps { // an exception may come back to any line
		traps[trap] = rsp.Within(rsp.RSP, sp+8, t.call.Base-sp).String()
	}
	traps[rsp.At(back)] = rsp.Equals(rsp.RSP, sp+8).String()
	stop, err := r.Run(replay.Forward, traps)
	if err != nil {
		return err
	}
	if replay.AtBoundary(stop) {
		return t.endUnreturned(r)
	}
	regs, err := r.Registers()
	if _, startsLine := t.call.Lines[regs[rsp.RIP]]; err != nil || !startsLine {
		return err
	}
	return t.atLine(r, regs[rsp.RIP])
}

func (t *tracer) endUnreturned(r *probe) error {
	t.Ending = fmt.Sprintf("It did not return. During the last line shown, the process %s.", r.Target.Process.Ending())
	if cutOff(r.Target.Trace, r.Target.Process) {
		t.Ending = "It had not returned when the recording was cut off, during the last line shown."
	}
	if !r.Stop().End {
		t.Ending = "It did not return: during the last line shown, the process ran another program."
	}
	if r.Stop().Tid != t.tid {
		return nil
	}
	// The frame is still on the stack after a crash, and its variables show the state that led to it.
	level, err := r.OwnerOf(r.ctx, t.call.Base-8)
	if err != nil || level < 0 {
		return err
	}
	frame, err := r.Select(r.ctx, replay.Selection{Tid: t.tid, Level: level})
	if err != nil || frame.Function != t.call.Function {
		return err
	}
	if err := t.look(r); err != nil || t.fold == nil {
		return err
	}
	t.closeFold()
	return t.addStep(r, frame.Line)
}

func (t *tracer) atLine(r *probe, pc uint64) error {
	line := t.call.Lines[pc]
	t.visits[pc]++
	if t.visits[pc] > shownTurns {
		return t.repeat(r, pc, line)
	}
	if err := t.look(r); err != nil {
		return err
	}
	if n := len(t.Steps); t.fold == nil && n > 0 && t.Steps[n-1].Line == line && t.visits[pc] == 1 {
		return nil // another piece of the same line
	}
	t.closeFold()
	return t.addStep(r, line)
}

func (t *tracer) addStep(r *probe, line int) error {
	here, err := r.Here()
	place := t.Place
	place.Line = view.Number(line)
	t.Steps = append(t.Steps, TraceStep{Line: line, Source: r.sources.Site(place).Source, Moment: here.String()})
	return err
}

// repeat folds a line that has been shown often enough.
func (t *tracer) repeat(r *probe, pc uint64, line int) error {
	if t.fold == nil {
		if err := t.look(r); err != nil {
			return err
		}
		if err := t.addStep(r, line); err != nil {
			return err
		}
		t.fold = &fold{first: line, last: line, turns: map[uint64]int{}}
	}
	f := t.fold
	f.first, f.last = min(f.first, line), max(f.last, line)
	if f.turns[pc]++; t.visits[pc] == countedTurns {
		f.uncounted = true
		delete(t.traps, rsp.At(pc))
	}
	return nil
}

func (t *tracer) closeFold() {
	if t.fold == nil {
		return
	}
	turns, bound := 0, "up to"
	for count := range maps.Values(t.fold.turns) {
		turns = max(turns, count)
	}
	if t.fold.uncounted {
		bound = "at least"
	}
	step := &t.Steps[len(t.Steps)-1]
	step.Source, step.Folded = "", fmt.Sprintf("Lines %d to %d ran %s %d more times.", t.fold.first, t.fold.last, bound, turns)
	t.fold = nil
}

// look credits the latest step with the locals that have changed since the last look.
func (t *tracer) look(r *probe) error {
	vars, err := r.Variables(r.ctx, false)
	if err != nil {
		return err
	}
	if frame, err := r.Selected(r.ctx); err != nil || frame.Function != t.call.Function {
		return err // or it is in inlined code, whose variables are not this call's
	}
	first, now := t.values == nil, valuesOf(vars, maxChangeValue)
	if first {
		t.values, t.Args = map[string]string{}, map[string]string{}
	}
	for _, v := range vars {
		old, seen := t.values[v.Name]
		// Until its declaration has run, a variable holds garbage.
		if !seen && !v.Argument && v.BeforeDeclaration {
			continue
		}
		if t.values[v.Name] = now[v.Name]; first && v.Argument {
			t.Args[v.Name] = now[v.Name]
		} else if len(t.Steps) > 0 && (!seen || old != now[v.Name]) {
			step := &t.Steps[len(t.Steps)-1]
			if step.Changed == nil {
				step.Changed = map[string]string{}
			}
			step.Changed[v.Name] = now[v.Name]
		}
	}
	return nil
}
