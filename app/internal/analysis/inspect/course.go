package inspect

import (
	"context"
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/routine"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
)

// repeatsBorne is how many hits of known statements a search takes before it goes on without them.
const repeatsBorne = 200

// CourseAt tells which lines of a frame's function ran in that call.
func CourseAt(ctx context.Context, s *analysis.Desk, v Viewpoint) (Course, error) {
	p, err := standpoint(ctx, s, v)
	if err != nil {
		return Course{}, err
	}
	return answers.Recall(ctx, s.Answers, answers.Ask(p.Trace.ID, "course", p.Terms("", 0)), func() (course Course, err error) {
		err = s.DriveFrom(ctx, p, func(r *analysis.Probe) (err error) {
			course, err = courseOf(r, p.Selection)
			return err
		})
		return course, err
	})
}

func courseOf(r *analysis.Probe, selection replay.Selection) (Course, error) {
	frame, err := routine.NewLoader(r).CallAt(selection.Level)
	if err != nil {
		return Course{}, err
	}
	now, err := r.Now()
	if err != nil {
		return Course{}, err
	}
	start, err := frame.Start(r, now)
	checksStack := frame.Entry.Code[0].Address <= frame.Address && frame.Address < frame.Body // so the start found is an earlier call's
	if err != nil || start.IsZero() || checksStack || (frame.Goroutine == 0 && start.Tid != selection.Tid) {
		return Course{}, err
	}
	w := walker{Call: frame.Call, course: Course{Function: frame.Name()}, unseen: slices.Clone(frame.Statements)}
	for _, address := range frame.Statements {
		w.lineAt(address)
	}
	w.lineAt(frame.Body).First = start.String()
	if !start.Same(now) {
		err = w.search(start, false, func(from moment.Moment, sites []timeline.Site, visit timeline.Visitor) error {
			return r.Forward(timeline.Query{Sites: sites, From: from, Until: now}, visit)
		})
	}
	if err != nil {
		return Course{}, err
	}
	err = w.search(start, true, func(from moment.Moment, sites []timeline.Site, visit timeline.Visitor) error {
		_, err := frame.Follow(r, from, sites, false, visit)
		return err
	})
	return w.course, err
}

// walker finds the first run of each line within one call.
type walker struct {
	routine.Call
	course Course
	unseen []uint64 // the statements of the lines that have not run
}

func (w *walker) lineAt(address uint64) *CourseLine {
	row := w.RowAt(address)
	at := slices.IndexFunc(w.course.Lines, func(l CourseLine) bool { return l.Line == row.Line && l.File == row.File })
	if at < 0 {
		at, w.course.Lines = len(w.course.Lines), append(w.course.Lines, CourseLine{File: row.File, Line: row.Line})
	}
	return &w.course.Lines[at]
}

// search drops a loop's lines once it has seen them, so that the loop runs at full speed.
func (w *walker) search(from moment.Moment, later bool, run func(moment.Moment, []timeline.Site, timeline.Visitor) error) error {
	for tid := from.Tid; ; {
		w.unseen = slices.DeleteFunc(w.unseen, func(address uint64) bool { return w.lineAt(address).First != "" })
		if len(w.unseen) == 0 {
			return nil
		}
		var sites []timeline.Site
		for _, address := range w.unseen {
			sites = append(sites, timeline.Site{Address: address, Program: w.Only(address)})
		}
		repeats := 0
		err := run(from, sites, func(hit *timeline.Record) error {
			if hit.Unreadable || (w.Goroutine == 0 && hit.At.Tid != tid) {
				return nil
			}
			if line := w.lineAt(hit.At.PC); line.First == "" {
				line.First, line.Later = hit.At.String(), later
			} else if repeats++; repeats == repeatsBorne {
				from = hit.At
				return timeline.Done
			}
			return nil
		})
		if err != nil || repeats < repeatsBorne {
			return err
		}
	}
}
