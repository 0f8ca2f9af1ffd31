// Package calltrace shows the course of one call.
package calltrace

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/app/x86"
)

const (
	// shownTurns is how often a piece of a line is shown before its repeats are folded.
	shownTurns = 4
	// countedTurns is how many repeats of one call are counted before the replay runs past them at full speed.
	countedTurns   = 2500
	maxChangeValue = 160
	maxChanges     = 40
	maxArguments   = 10
)

// TraceRequest asks for the course of a call.
type TraceRequest struct {
	session.Ref
	analysis.When
	FrameNum *int `json:"frame_num,omitempty" min:"0" jsonschema:"The frame whose call to show. Default: the selected one."`
	view.Page
}

// Trace shows a frame's call from entry to return.
func Trace(ctx context.Context, s *analysis.Desk, request TraceRequest) (CallTrace, error) {
	return analysis.FromSession(ctx, s, request.Ref, request.When, request.FrameNum, func(ctx context.Context, p analysis.Standpoint) (CallTrace, error) {
		trace, err := answers.Recall(ctx, s.Answers, answers.Ask(p.Trace.ID, "call_trace", p.Terms("", 0)), func() (CallTrace, error) {
			t := &tracer{tid: p.Selection.Tid, visits: map[uint64]int{}}
			err := s.DriveFrom(ctx, p, func(r *analysis.Probe) error {
				if running, err := r.Goroutine(ctx); err != nil {
					return err
				} else if selected := p.Selection.Goroutine; selected != 0 && selected != running {
					return fault.New(fault.Invalid, "call_trace follows a thread, and goroutine %d is not running.", selected).
						Then("Run back to a breakpoint in the function, with the condition $goroutine == %d, and ask there.", selected)
				}
				return t.trace(r, p.Selection.Level)
			})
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
	call    replay.Call
	tid     int
	traps   rsp.Traps
	loops   bool // a jump leads to its first instruction
	visits  map[uint64]int
	last    uint64            // the address of the latest piece of a line
	values  map[string]string // the locals at the last look
	fold    *fold             // the run of repeats under way
	counted int
}

// fold is a run of lines that have all been shown often enough. Only its first keeps a breakpoint, to count turns.
type fold struct {
	counter     uint64
	turns       int
	first, last int // lines
	muted       []uint64
}

const leftUnreturned = "It did not return: an exception or a jump left it during the last line shown."

func (t *tracer) trace(r *analysis.Probe, level int) (err error) {
	if t.call, err = r.CallAt(r.Ctx, level, true); err != nil {
		return err
	}
	if t.call.Entry == 0 {
		return fault.New(fault.Invalid, "There is no debug info for %s, so its lines are unknown.", t.call.Place()).
			Then("Select a frame of your own code with frame_select, or give its frame_num.")
	}
	if err := r.Enter(t.call, t.tid); err != nil {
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
	if err = t.setTraps(r); err == nil && t.call.NoPrologue {
		err = t.atLine(r, t.call.Entry)
	}
	for t.Ending == "" && err == nil {
		err = t.advance(r, entry)
	}
	if t.closeFold(); len(t.Steps) == 0 && err == nil { // a function on one line may have no statement after its entry
		t.Steps = append(t.Steps, TraceStep{Line: int(t.Line), Source: r.Sources.Site(t.Place).Source, Moment: entry.String()})
	}
	return err
}

func (t *tracer) setTraps(r *analysis.Probe) (err error) {
	// A handler that starts with the stack this high is in one of the callers.
	if t.traps, err = r.Entries(rsp.Within(rsp.RSP, t.call.Base-8, analysis.StartupStack), "__cxa_begin_catch"); err != nil {
		return err
	}
	t.traps[rsp.At(t.call.Return)] = rsp.Equals(rsp.RSP, t.call.Base).String()
	t.traps[rsp.At(t.call.Entry)] = ""
	for address := range t.call.Lines {
		t.traps[rsp.At(address)] = ""
	}
	if !t.call.NoPrologue {
		return nil
	}
	code, err := r.FunctionCode(r.Ctx, t.call.Entry)
	t.loops = slices.ContainsFunc(code, func(in x86.Instruction) bool {
		return strings.HasPrefix(in.Mnemonic, "j") && in.Operands[0].Displacement == t.call.Entry
	})
	return err
}

func (t *tracer) advance(r *analysis.Probe, entry replay.Position) error {
	stop, err := r.Run(replay.Forward, t.traps)
	if err != nil || (stop.Tid != t.tid && !replay.AtBoundary(stop)) {
		return err
	}
	return t.stopped(r, entry)
}

func (t *tracer) stopped(r *analysis.Probe, entry replay.Position) error {
	regs, err := r.Registers()
	pc, sp := regs[rsp.RIP], regs[rsp.RSP]
	_, startsLine := t.call.Lines[pc]
	switch {
	case err != nil:
		return err
	case replay.AtBoundary(r.Stop()):
		return t.endUnreturned(r)
	case pc == t.call.Return && sp == t.call.Base:
		t.Returned, t.Ending = true, "It returned."
		t.ReturnValue, err = r.ReturnValue(r.Ctx, t.call.Entry, entry.Regs[rsp.RDI])
		t.ReturnValue = view.Shorten(t.ReturnValue, 1000)
		return err
	case pc == t.call.Entry && sp < t.call.Base-8:
		return t.skipNested(r, sp, entry)
	case !startsLine || (pc == t.call.Entry && !t.loops):
		t.Ending = leftUnreturned
		return nil
	default:
		return t.atLine(r, pc)
	}
}

// skipNested runs past a recursive call.
func (t *tracer) skipNested(r *analysis.Probe, sp uint64, entry replay.Position) error {
	back, err := r.Word(sp)
	if err != nil {
		return err
	}
	traps := maps.Clone(t.traps)
	for trap, condition := range traps { // an exception may come back to any line
		traps[trap] = cmp.Or(condition, rsp.Within(rsp.RSP, sp+8, t.call.Base-sp).String())
	}
	traps[rsp.At(back)] = rsp.Equals(rsp.RSP, sp+8).String()
	if _, err := r.Run(replay.Forward, traps); err != nil {
		return err
	}
	regs, err := r.Registers()
	if _, startsLine := t.call.Lines[back]; err != nil || (regs[rsp.RIP] == back && !startsLine) {
		return err
	}
	return t.stopped(r, entry)
}

func (t *tracer) endUnreturned(r *analysis.Probe) error {
	fate := "the process " + r.Target.Process.Ending()
	if analysis.CutOff(r.Target.Trace, r.Target.Process) {
		fate = "the recording was cut off"
	}
	if !r.Stop().End {
		fate = "the process ran another program"
	}
	frame, found, err := t.selectFrame(r)
	if err != nil || !found {
		t.Ending = fmt.Sprintf("It did not return, and ran nothing after the lines shown. In the end, %s.", fate)
		return err
	}
	// The frame is still on the stack after a crash, and its variables show the state that led to it.
	t.Ending = fmt.Sprintf("It did not return. During the last line shown, %s.", fate)
	if err := t.look(r); err != nil || (t.fold == nil && len(t.Steps) > 0) {
		return err
	}
	t.closeFold()
	return t.addStep(r, frame.Line)
}

// selectFrame selects the call's frame, if it is still on the stack.
func (t *tracer) selectFrame(r *analysis.Probe) (frame replay.Frame, found bool, err error) {
	threads, err := r.Threads(r.Ctx)
	if err != nil || !slices.ContainsFunc(threads, func(thread replay.Thread) bool { return thread.Tid == t.tid }) {
		return frame, false, err
	}
	if _, err := r.Select(r.Ctx, replay.Selection{Tid: t.tid}); err != nil {
		return frame, false, err
	}
	level, err := r.OwnerOf(r.Ctx, t.call.Base-8)
	if err != nil || level < 0 {
		return frame, false, err
	}
	frame, err = r.Select(r.Ctx, replay.Selection{Tid: t.tid, Level: level})
	return frame, frame.Function == t.call.Function, err
}

func (t *tracer) atLine(r *analysis.Probe, pc uint64) error {
	line, onward := t.call.Lines[pc], pc > t.last
	t.last = pc
	if t.visits[pc]++; t.visits[pc] > shownTurns {
		return t.repeat(r, pc, line)
	}
	if err := t.look(r); err != nil {
		return err
	}
	if n := len(t.Steps); t.fold == nil && n > 0 && t.Steps[n-1].Line == line && onward {
		return nil // another piece of the same line
	}
	t.closeFold()
	return t.addStep(r, line)
}

func (t *tracer) addStep(r *analysis.Probe, line int) error {
	here, err := r.Here()
	place := t.Place
	place.Line = view.Number(line)
	t.Steps = append(t.Steps, TraceStep{Line: line, Source: r.Sources.Site(place).Source, Moment: here.String()})
	return err
}

// repeat folds a line that has been shown often enough.
func (t *tracer) repeat(r *analysis.Probe, pc uint64, line int) error {
	if t.fold == nil {
		if err := t.look(r); err != nil {
			return err
		}
		if err := t.addStep(r, line); err != nil {
			return err
		}
		t.fold = &fold{counter: pc, first: line, last: line}
	}
	f := t.fold
	f.first, f.last = min(f.first, line), max(f.last, line)
	if pc == f.counter {
		f.turns, t.counted = f.turns+1, t.counted+1
	}
	if (pc != f.counter || t.counted >= countedTurns) && (pc != t.call.Entry || t.loops) {
		f.muted = append(f.muted, pc)
		delete(t.traps, rsp.At(pc))
	}
	return nil
}

func (t *tracer) closeFold() {
	f := t.fold
	if f == nil {
		return
	}
	for _, address := range f.muted {
		t.traps[rsp.At(address)] = ""
	}
	step, times := &t.Steps[len(t.Steps)-1], fmt.Sprintf("%d more times", f.turns)
	if slices.Contains(f.muted, f.counter) {
		times = "at least " + times
	}
	step.Source, step.Folded, t.fold = "", fmt.Sprintf("Lines %d to %d repeated: line %d ran %s.", f.first, f.last, step.Line, times), nil
	if f.first == f.last {
		step.Folded = fmt.Sprintf("Line %d ran %s.", step.Line, times)
	}
}

// look credits the latest step with the locals that have changed since the last look.
func (t *tracer) look(r *analysis.Probe) error {
	vars, err := r.Variables(r.Ctx, false)
	if err != nil {
		return err
	}
	if frame, err := r.Selected(r.Ctx); err != nil || frame.Function != t.call.Function {
		return err // or it is in inlined code, whose variables are not this call's
	}
	first, now := t.values == nil, analysis.ValuesOf(vars, maxChangeValue)
	if first {
		t.values = map[string]string{}
	}
	for _, v := range vars {
		old, seen := t.values[v.Name]
		// Until its declaration has run, a variable holds garbage.
		if (!seen && !v.Argument && v.BeforeDeclaration) || (!first && now[v.Name] == "<optimized out>") {
			continue
		}
		if t.values[v.Name] = now[v.Name]; first && v.Argument {
			note(&t.Args, v.Name, now[v.Name], maxArguments)
		} else if len(t.Steps) > 0 && (!seen || old != now[v.Name]) {
			note(&t.Steps[len(t.Steps)-1].Changed, v.Name, now[v.Name], maxChanges)
		}
	}
	return nil
}

// note adds a value to a map, or once that is full, a mark that there are more.
func note(values *map[string]string, name, value string, limit int) {
	if *values == nil {
		*values = map[string]string{}
	}
	if _, known := (*values)[name]; !known && len(*values) >= limit {
		name, value = "...", "and others"
	}
	(*values)[name] = value
}
