package calltrace

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/control"
	"github.com/rrscope/rrscope/app/internal/analysis/routine"
	"github.com/rrscope/rrscope/app/internal/gdb"
	"github.com/rrscope/rrscope/app/moment"
)

// This file goes to each step, and reads what the one before it changed.

const (
	maxChangeValue = 160
	maxChanges     = 40
	// listedFolds is how many folds list their turns.
	listedFolds = 20
	// over stands for the level of a call that has ended.
	over = -1
)

// looks is what the next look needs of the latest.
type looks struct {
	event   int64
	tid     int
	ran     []int
	credits []account
}

func (t *tracer) describe(steps []step) error {
	if _, err := gdb.Run[struct{}](t.Ctx, t.Scripts, "observe.begin", map[string][]string{"watch": t.watch}); err != nil {
		return err
	}
	t.Steps = make([]TraceStep, 0, len(steps)) // so that credits stay valid
	folds := 0
	for _, s := range steps {
		var err error
		if s.fold == nil {
			err = t.describeRun(s.run)
		} else {
			folds++
			err = t.describeFold(s, folds <= listedFolds)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *tracer) describeRun(r run) error {
	shown, err := t.addStep(r.stretch)
	if err != nil {
		return err
	}
	if shown.Source = t.Sources.Site(t.call.PlaceOf(r.row)).Source; r.way.From != nil {
		shown.Turn = control.Branch{Function: t.call.Function, From: r.way.From, To: r.way.To}.Turn()
	}
	return nil
}

func (t *tracer) addStep(s stretch) (*TraceStep, error) {
	at, err := t.lookAt(s, nil)
	if err != nil {
		return nil, err
	}
	added, place := TraceStep{Line: s.row.Line, Moment: at.String()}, t.call.PlaceOf(s.row)
	if len(t.call.Scopes) > 1 {
		added.Function = string(place.Function)
	}
	if place.File != t.File {
		added.File = string(place.File)
	}
	t.Steps = append(t.Steps, added)
	shown := &t.Steps[len(t.Steps)-1]
	t.credits = []account{{&shown.Changed, &shown.Effects}}
	return shown, nil
}

func (t *tracer) describeFold(s step, listed bool) error {
	turns, gap, times := s.fold.listed()
	if listed = listed && len(turns) > 1; !listed {
		turns, gap = []stretch{{at: s.at, row: s.row, lines: s.fold.lines}}, -1
		if s.fold.turns == 1 {
			turns[0].stores = s.fold.kept[0].stores
		}
	}
	shown, err := t.addStep(turns[0])
	if err != nil {
		return err
	}
	if shown.Folded = s.fold.sentence(s.row.Line); !listed {
		return nil
	}
	shown.Turns = make([]LoopTurn, len(turns))
	for i, turn := range turns {
		if shown.Turns[i].Lines = turn.lines; i == gap {
			shown.Turns[i] = LoopTurn{Times: s.fold.count(times)}
		}
		credits := []account{{&shown.Turns[i].Changed, &shown.Turns[i].Effects}, {&shown.Changed, &shown.Effects}}
		if i == 0 {
			t.credits = credits
		} else if _, err := t.lookAt(turn, credits); err != nil {
			return err
		}
	}
	return nil
}

func (f *fold) count(turns int) string {
	if f.skipped {
		return "at least " + strconv.Itoa(turns)
	}
	return strconv.Itoa(turns)
}

func (f *fold) sentence(line int) string {
	switch first, last := slices.Min(f.lines), slices.Max(f.lines); {
	case first == last:
		return fmt.Sprintf("Line %d ran %s more times.", line, f.count(f.turns))
	case f.turns == 1 && !f.skipped:
		return fmt.Sprintf("Lines from %d to %d ran once more.", first, last)
	default:
		return fmt.Sprintf("Lines %d to %d repeated: line %d ran %s more times.", first, last, line, f.count(f.turns))
	}
}

func (t *tracer) lookAt(s stretch, credits []account) (moment.Moment, error) {
	if err := t.Seek(s.at); err != nil {
		return s.at, err
	}
	return t.look(0, s, credits)
}

// look credits the stretch that ends here with what has changed, and begins another. It returns the whole moment.
func (t *tracer) look(level int, next stretch, credits []account) (moment.Moment, error) {
	request := struct {
		Level    int     `json:"level"`
		Function string  `json:"function"`
		Ran      []int   `json:"ran"`
		Stores   []store `json:"stores"`
	}{level, string(t.call.PlaceOf(next.row).Function), append([]int{}, t.ran...), []store{}}
	for _, s := range next.stores {
		s.Names = []string{}
		for _, mention := range analysis.Mentioned(t.Sources.Site(t.call.PlaceAt(s.PC)).Source) {
			s.Names = append(s.Names, mention.Expression)
		}
		request.Stores = append(request.Stores, s)
	}
	seen, err := gdb.Run[routine.Seen](t.Ctx, t.Scripts, "observe.look", request)
	if err != nil {
		return next.at, err
	}
	now, err := t.Now()
	if err != nil {
		return now, err
	}
	if t.credits == nil {
		t.Args, t.Watching = routine.Arguments(seen.Args), noted(nil, seen.Watched)
	} else if err := t.credit(seen, now); err != nil {
		return now, err
	}
	t.looks, now.Hidden = looks{now.Event, now.Tid, next.lines, credits}, seen.Hidden
	return now, nil
}

// account is where a step or a turn keeps what it changed.
type account struct {
	changed *map[string]string
	*Effects
}

// credit gives a fold only the locals, since its turns have the rest.
func (t *tracer) credit(seen routine.Seen, now moment.Moment) (err error) {
	for _, to := range t.credits {
		*to.changed = noted(*to.changed, seen.Changed)
	}
	own := t.credits[0]
	if own.Wrote, own.Watched = noted(nil, seen.Wrote), noted(nil, seen.Watched); len(own.Wrote)+len(own.Watched) > 0 {
		own.OthersRan, err = t.othersRan(now)
	}
	return err
}

func (t *tracer) othersRan(now moment.Moment) (bool, error) {
	if now.Event == t.event || len(t.Target.Process.Threads) == 1 {
		return false, nil
	}
	for frame, err := range t.Target.Trace.Frames(t.Ctx, t.event+1) {
		if err != nil || frame.Event > now.Event {
			return false, err
		} else if frame.Tid != t.tid && t.Target.ThreadNumber(frame.Tid) != 0 {
			return true, nil
		}
	}
	return false, nil
}

func noted(values, more map[string]string) map[string]string {
	if len(more) == 0 {
		return values
	}
	all := map[string]string{}
	maps.Copy(all, values)
	maps.Copy(all, more)
	return routine.Brief(all, maxChanges, maxChangeValue)
}
