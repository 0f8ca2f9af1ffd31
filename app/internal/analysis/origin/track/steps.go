package track

import (
	"errors"
	"iter"

	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/x86"
)

// reach is how many steps are looked at.
type reach struct {
	near  int // for a write, before a search of its own is the cheaper
	call  int // beyond those, within one library call
	total int // by one tracker, which holds each in about 300 bytes
}

// A step by traps takes a thousand times as long as one from the log.
var byLog, byTraps = reach{1000, 40_000, 200_000}, reach{24, 2000, 20_000}

// errTooFar ends a search that has used up the total.
var errTooFar = errors.New("too many steps")

// IgnoreTooFar suits a caller of LastWrite for whom a write that is too far back is as none.
func IgnoreTooFar(err error) error {
	if errors.Is(err, errTooFar) {
		return nil
	}
	return err
}

// goroutineRegister is r14.
const goroutineRegister = rsp.R8 + 6

// Step is one instruction about to run, or one write by the kernel that has just been made.
type Step struct {
	x86.Machine
	At   moment.Moment
	Kind timeline.Kind // Step, Kernel or Mapped

	wrote  []timeline.Range
	after  *x86.Machine // the same thread's next state, if known
	before *Step        // in any thread, once known
	owner  *Owner
	within *Owner // the library call that a later step was in, if that had begun by now
}

// IsEvent reports whether the step is the kernel's doing.
func (s *Step) IsEvent() bool { return s.Kind != timeline.Step }

// Range returns all that an event wrote.
func (s *Step) Range() timeline.Range { return s.wrote[0] }

func (s *Step) sp() uint64 { return s.Regs[rsp.RSP] }

func stepOf(r *timeline.Record) *Step {
	step := &Step{At: r.At, Kind: r.Kind}
	if r.Kind == timeline.Step {
		step.Regs, step.Flags, step.FSBase = r.Registers()
	} else {
		step.wrote = []timeline.Range{r.Range}
	}
	return step
}

// Tracker follows values in one timeline. It must be closed before the replay is given up.
type Tracker struct {
	Program
	// Threaded says that the process has several threads, so that an update can be lost.
	Threaded bool
	// Leaving, if set, is called before a search that may take the replay far back.
	Leaving func() error

	reach reach
	log   *log
	steps int
	// known holds the steps that searches have begun from, so that following one value again costs nothing.
	known  map[moment.Moment]*Step
	writes map[writeKey]*timeline.Record
}

// New returns a tracker.
func New(program Program) *Tracker {
	t := &Tracker{Program: program, reach: byLog, known: map[moment.Moment]*Step{}, writes: map[writeKey]*timeline.Record{}}
	if !program.HasLog() {
		t.reach = byTraps
	}
	return t
}

// Close ends the search that the tracker has under way.
func (t *Tracker) Close() {
	if t.log != nil {
		t.log.stop()
		t.log = nil
	}
}

// Anchor returns a step for a moment, to search back from. Its instruction need not be able to run.
func (t *Tracker) Anchor(at moment.Moment) (*Step, error) {
	if step := t.known[at]; step != nil {
		return step, nil
	}
	step := &Step{At: at, Kind: timeline.Step}
	return step, t.anchor(step)
}

func (t *Tracker) anchor(step *Step) (err error) {
	at := step.At
	if err = t.Seek(at); err == nil {
		step.Regs, err = t.Registers()
	}
	if err == nil {
		step.At, err = t.Now()
	}
	if err == nil {
		t.known[at] = step
	}
	return err
}

// StepAt is Anchor for an instruction that ran, with all the state that it used and the flags that it left.
func (t *Tracker) StepAt(at moment.Moment) (*Step, error) {
	step := t.known[at]
	if step == nil {
		step = &Step{At: at, Kind: timeline.Step}
		// Logging the steps before it ends just there, which spares a replay of its stretch.
		if at.IsBare() {
			if _, err := t.previous(step); err != nil {
				return nil, err
			}
		}
		if err := t.anchor(step); err != nil {
			return nil, err
		}
	}
	if step.after != nil {
		return step, nil
	}
	in, err := t.Instruction(step.At)
	if err != nil || (!in.NeedsFSBase() && in.Tests == 0 && in.Changes == 0) {
		return step, err
	}
	return step, t.complete(step)
}

// complete logs a step afresh, for its flags and those that it left.
func (t *Tracker) complete(step *Step) error {
	seen := 0
	return t.Forward(timeline.Query{Watch: timeline.Steps, From: step.At}, func(r *timeline.Record) error {
		if r.Kind != timeline.Step {
			return nil
		} else if seen++; seen == 1 {
			step.Machine = stepOf(r).Machine
			return nil
		} else if r.At.Tid == step.At.Tid {
			step.after = &stepOf(r).Machine
		}
		return timeline.Done
	})
}

// log is a search for steps that goes on only when the next is asked for.
type log struct {
	next   func() (*Step, bool)
	stop   func()
	oldest *Step
	err    error
}

func (t *Tracker) openLog(from *Step) {
	t.Close()
	l := &log{oldest: from}
	l.next, l.stop = iter.Pull(func(yield func(*Step) bool) {
		var wrote []timeline.Range
		repeats := from.IsEvent()
		l.err = t.backByWindows(from.At, func(r *timeline.Record) error {
			if r.Kind == timeline.Write {
				wrote = append(wrote, r.Range)
				return nil
			} else if repeats = repeats && r.Kind != timeline.Step && r.At.Same(from.At); repeats {
				return nil
			}
			step := stepOf(r)
			if !step.IsEvent() {
				step.wrote, wrote = wrote, nil
			}
			if !yield(step) {
				return timeline.Done
			}
			return nil
		})
	})
	t.log = l
}

// backByWindows visits the steps before a moment. It logs few at first, since few are usually needed.
func (t *Tracker) backByWindows(until moment.Moment, visit timeline.Visitor) (err error) {
	const firstWindow, growth = 400, 12 // in ticks of the clock
	done := false
	for window := uint64(firstWindow); err == nil && !done; window *= growth {
		var from moment.Moment
		if done = until.Clock <= window; !done {
			from.Clock = until.Clock - window
		}
		err = t.Backward(timeline.Query{Watch: timeline.Steps, From: from, Until: until}, func(r *timeline.Record) error {
			stop := visit(r)
			done = done || stop != nil
			return stop
		})
		until = from
	}
	return err
}

// isLogged reports whether the step before one can be had without starting a search.
func (t *Tracker) isLogged(step *Step) bool {
	return step.before != nil || (t.log != nil && t.log.oldest == step)
}

// previous returns the step before one, in any thread, or nil at the start.
func (t *Tracker) previous(step *Step) (*Step, error) {
	if step.before == nil {
		if t.steps++; t.steps > t.reach.total {
			return nil, errTooFar
		} else if !t.isLogged(step) {
			t.openLog(step)
		}
		found, more := t.log.next()
		if !more {
			return nil, t.log.err
		}
		if step.before, t.log.oldest = found, found; !step.IsEvent() && found.At.Tid == step.At.Tid && step.Flags != 0 { // one bit is always set, if they are known
			found.after = &step.Machine
		}
	}
	return step.before, t.handDown(step, step.before)
}

// handDown notes that a step is in the same library call as the one after it, which saves reading its stack.
func (t *Tracker) handDown(later, step *Step) error {
	const longestCall = 15
	call := later.within
	if step.owner != nil {
		return nil
	}
	if step.within = nil; call == nil || step.At.Tid != later.At.Tid {
		return nil
	}
	if !call.InLibrary() && !step.IsEvent() { // with no user's line to go by, only the function is the same
		if in, err := t.Instruction(step.At); err != nil || in.Flow == x86.Call || in.Flow == x86.Return {
			return err
		}
	}
	if call.Return-step.At.PC-1 >= longestCall {
		step.within = call
	}
	return nil
}

// OwnerOf returns the statement that a step runs for.
func (t *Tracker) OwnerOf(step *Step) (*Owner, error) {
	if step.owner != nil {
		return step.owner, nil
	}
	statement, found, err := t.StatementAt(step.At)
	switch call := step.within; {
	case err != nil:
		return nil, err
	case found:
		step.owner, step.within = &Owner{Statement: statement, Users: true}, nil
	case call != nil && (!call.IsGo() || call.goroutine == step.Regs[goroutineRegister]):
		step.owner = call
	default:
		owner, err := t.OwnerAt(step.At)
		if err != nil {
			return nil, err
		}
		if step.owner, owner.goroutine = owner, step.Regs[goroutineRegister]; call == nil || owner.Role != Switching {
			step.within = owner
		}
	}
	return step.owner, nil
}
