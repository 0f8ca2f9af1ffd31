package diagnose

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis/routine"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rsp"
)

// This file finds whether a busy thread has come back to a state that it was in before.

const (
	// searchedTurns is how many turns are searched for the same registers, and triedTurns how many of those have their memory compared.
	searchedTurns = 5000
	triedTurns    = 6
	// A cycle may have so many instructions, and write so many places.
	cycleSteps  = 300_000
	cycleWrites = 2000
)

// turn is one passage of the thread over the instruction that it was cut off at.
type turn struct {
	at  moment.Moment
	ago int
}

// cycle is what a thread did from some turn up to its last.
type cycle struct {
	written map[timeline.Range]bool
	ran     map[uint64]bool
	steps   int
	// The instruction that ran with the shallowest stack is of the function that holds the loop.
	top, topPC uint64
}

// findStuckLoop sets Loop, if the thread that is shown repeats itself.
func (e *examiner) findStuckLoop() error {
	if e.Kind != "hang" || !e.HasLog() || !e.frames.User().User || len(e.waits.all) == 0 {
		return nil
	} else if shown := e.waits.ranked()[0]; shown.kind != notWaiting && !shown.sleeps {
		return nil
	}
	return e.visit(func() error {
		l := routine.NewLoader(e.Probe)
		turns, err := likeTurns(l, e.FrameNum)
		c := cycle{written: map[timeline.Range]bool{}, ran: map[uint64]bool{}}
		for i := 1; err == nil && i < len(turns); i++ {
			if err = c.extend(l, turns[i].at, turns[i-1].at); err != nil || c.steps > cycleSteps || len(c.written) > cycleWrites {
				break
			}
			var same bool
			if same, err = c.isClosed(l, turns[i].at, turns[0].at); same {
				e.Loop, err = c.sentence(l, turns[i].ago)
				break
			}
		}
		return err
	})
}

// likeTurns returns a frame's last turn, and the latest before it that had the same general registers.
func likeTurns(l *routine.Loader, level int) (turns []turn, err error) {
	stack, err := l.Running(level, 1)
	if err != nil || stack.Len() == 0 {
		return nil, err
	}
	frame, err := stack.Frame(0)
	if err != nil || frame.Function == nil {
		return nil, err
	}
	now, err := l.Now()
	if err != nil {
		return nil, err
	}
	site := timeline.Site{Address: frame.InstructionAt(frame.Address).Address, Values: int(rsp.RIP)}
	site.Program = frame.Only(site.Address)
	for register := range rsp.RIP {
		site.Program = site.Program.Register(register)
	}
	var last []uint64
	ago := 0
	err = l.Backward(timeline.Query{Sites: []timeline.Site{site}, Until: now}, func(r *timeline.Record) error {
		if r.Unreadable {
			return nil
		} else if last == nil {
			last = slices.Clone(r.Values)
		}
		if slices.Equal(r.Values, last) {
			turns = append(turns, turn{r.At, ago})
		}
		if ago++; ago > searchedTurns || len(turns) > triedTurns {
			return timeline.Done
		}
		return nil
	})
	return turns, err
}

func (c *cycle) extend(t timeline.Timeline, from, until moment.Moment) error {
	return t.Forward(timeline.Query{Watch: timeline.Steps, From: from, Until: until}, func(r *timeline.Record) error {
		if c.steps++; c.steps > cycleSteps {
			return timeline.Done
		} else if r.At.Tid != from.Tid {
			return nil
		}
		if r.IsWrite() {
			c.written[r.Range] = true
		} else if r.Kind == timeline.Step {
			if c.ran[r.At.PC] = true; r.Values[rsp.RSP] > c.top {
				c.top, c.topPC = r.Values[rsp.RSP], r.At.PC
			}
		}
		return nil
	})
}

// isClosed reports whether all registers, and all that the cycle writes, are the same at two moments.
func (c *cycle) isClosed(l *routine.Loader, first, last moment.Moment) (bool, error) {
	var states [2]map[string]string
	for i, at := range []moment.Moment{first, last} {
		err := l.Seek(at)
		if err == nil {
			_, err = l.Select(l.Ctx, replay.Selection{Tid: at.Tid})
		}
		if err == nil {
			states[i], err = l.RegisterValues(l.Ctx, true)
		}
		if err != nil {
			return false, err
		}
		for memory := range c.written {
			raw, err := l.Read(memory.Start, int(memory.End-memory.Start))
			if err != nil {
				return false, err
			}
			states[i][fmt.Sprint(memory)] = string(raw)
		}
	}
	return maps.Equal(states[0], states[1]), nil
}

func (c *cycle) sentence(l *routine.Loader, turns int) (string, error) {
	f, err := l.Function(c.topPC)
	if err != nil || f == nil {
		return "", err
	}
	var rows []routine.Row
	for address := range c.ran {
		if f.BlockAt(address) != nil && f.RowAt(address).Line != 0 {
			rows = append(rows, f.RowAt(address))
		}
	}
	where := "A loop"
	if len(rows) > 0 {
		outermost := slices.MinFunc(rows, func(a, b routine.Row) int { return a.Scope - b.Scope }).Scope
		rows = slices.DeleteFunc(rows, func(r routine.Row) bool { return r.Scope != outermost })
		slices.SortFunc(rows, func(a, b routine.Row) int { return a.Line - b.Line })
		if where = fmt.Sprint("The loop in ", f.PlaceOf(rows[0])); rows[0].Line != rows[len(rows)-1].Line {
			where += fmt.Sprint("-", rows[len(rows)-1].Line)
		}
	}
	period := "a turn"
	if turns > 1 {
		period = fmt.Sprint(turns, " turns")
	}
	return fmt.Sprintf("%s repeats with nothing changing: after %s, its registers and all the memory that it wrote were as before.", where, period), nil
}
