package control

import (
	"cmp"
	"context"
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/routine"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/app/x86"
)

// shownDecisions is how many decisions an answer has at most.
const shownDecisions = 6

// WhyRequest asks why a line ran, or did not.
type WhyRequest struct {
	session.Ref
	analysis.When
	Location string `json:"location,omitempty" jsonschema:"A line as file:line, or a function. Default: the line that the frame is at."`
	ThisCall bool   `json:"this_call,omitempty" jsonschema:"Look only within the frame's call, from its entry to its end. Default: the whole process."`
	FrameNum *int   `json:"frame_num,omitempty" min:"0" jsonschema:"Default: the selected frame."`
}

// when says which run of a location an answer is about.
type when int

const (
	now when = iota
	last
	later
	never
)

// finding is an answer before it is worded.
type finding struct {
	Why
	When      when
	ThisCall  bool
	Merged    bool // the compiler has put a conditional move in the line
	Optimised bool
	Obstacle  obstacle
}

// Ask explains why a location ran, or did not.
func Ask(ctx context.Context, s *analysis.Desk, request WhyRequest) (Why, error) {
	location, err := routine.Location(s, request.Location)
	if err != nil {
		return Why{}, err
	}
	return analysis.FromSession(ctx, s, request.Ref, request.When, request.FrameNum, func(ctx context.Context, p analysis.Standpoint) (Why, error) {
		terms := p.Terms(location, map[bool]int{true: 1}[request.ThisCall])
		f, err := answers.Recall(ctx, s.Answers, answers.Ask(p.Trace.ID, "why", terms), func() (f finding, err error) {
			err = s.DriveFrom(ctx, p, func(r *analysis.Probe) error {
				e := explainer{Finder: New(r), finding: &f, standpoint: p}
				f.ThisCall = request.ThisCall
				return e.explain(location)
			})
			return f, err
		})
		if err != nil {
			return Why{}, err
		}
		why := f.word(p.SessionID)
		return why, answers.Keep(ctx, s.Answers, p.SessionID, "why", why.Place.String(), view.Page{}, why)
	})
}

type explainer struct {
	Finder
	*finding
	standpoint analysis.Standpoint
	span       Span
	within     routine.Call // the call that the question is limited to, if any
}

func (e *explainer) explain(location string) error {
	here, err := e.Now()
	if err != nil {
		return err
	}
	if location == "" {
		return e.explainFrame(here)
	}
	line, err := e.LineOf(location)
	if err != nil {
		return err
	}
	sites, err := e.sitesOf(line)
	if err != nil {
		return err
	}
	at, err := e.findRun(sites, here)
	if err != nil {
		return err
	} else if at.IsZero() {
		return e.explainMiss(line.Addresses)
	}
	return e.explainRun(at, line)
}

func (e *explainer) explainFrame(here moment.Moment) error {
	call, err := e.OwnCallAt(e.standpoint.Selection.Level)
	if err != nil {
		return err
	}
	selection := e.standpoint.Selection
	selection.Level = call.Level
	frame, err := e.Select(e.Ctx, selection)
	if err != nil {
		return err
	}
	e.Site, e.Ran, e.Moment = e.Sources.Site(frame.Place()), true, here.String()
	return e.decide(here, selection)
}

// sitesOf names the location in the answer, and sets the limits of the search.
func (e *explainer) sitesOf(line routine.Line) (sites []timeline.Site, err error) {
	if e.Site, err = e.siteOf(line, line.Addresses[0]); err != nil {
		return nil, err
	}
	if e.ThisCall {
		if err := e.limit(); err != nil {
			return nil, err
		}
	}
	for _, address := range line.Addresses {
		site := timeline.Site{Address: address}
		if e.ThisCall && e.within.BlockAt(address) != nil {
			site.Program = e.within.Only(address)
		}
		sites = append(sites, site)
	}
	return sites, nil
}

func (e *explainer) limit() error {
	frame, err := e.OwnCallAt(e.standpoint.Selection.Level)
	if err != nil {
		return err
	}
	here, err := e.Now()
	if err != nil {
		return err
	}
	if e.span.From, err = frame.Start(e, here); err != nil {
		return err
	}
	end, err := frame.Follow(e, cmp.Or(e.span.From, here), nil, true, nil)
	if err == nil {
		e.within, e.span.Until = frame.Call, end.At
	}
	return err
}

// findRun returns the run that is under way, or else the last before it, or else the next, or else zero.
func (e *explainer) findRun(sites []timeline.Site, here moment.Moment) (at moment.Moment, err error) {
	if !e.ThisCall && slices.ContainsFunc(sites, func(s timeline.Site) bool { return s.Address == here.PC }) {
		return here, nil
	}
	ours := func(r *timeline.Record) bool {
		return !r.Unreadable && (!e.ThisCall || e.within.Goroutine != 0 || r.At.Tid == e.standpoint.Selection.Tid)
	}
	hit, isLater, err := e.span.Nearest(e, sites, here, ours)
	e.When = map[bool]when{false: last, true: later}[isLater]
	if hit == nil {
		e.When = never
		return at, err
	}
	return hit.At, err
}

func (e *explainer) explainRun(at moment.Moment, line routine.Line) (err error) {
	if err := e.Seek(at); err != nil {
		return err
	}
	if at, err = e.Now(); err != nil {
		return err
	}
	if e.Site, err = e.siteOf(line, at.PC); err != nil {
		return err
	}
	f, err := e.Function(at.PC)
	if err != nil {
		return err
	}
	if at.Hidden, err = e.HiddenAt(e.Ctx, at.PC, string(e.Site.Function)); err != nil {
		return err
	}
	e.Ran, e.Moment = true, at.String()
	at.Hidden = 0
	e.Merged = f != nil && slices.ContainsFunc(f.BlockAt(at.PC).Code, x86.Instruction.NeedsFlags)
	return e.decide(at, replay.Selection{})
}

func (e *explainer) decide(at moment.Moment, selection replay.Selection) error {
	branches, err := e.Branches(at, selection, shownDecisions)
	if err == nil {
		e.Why.Decisions, err = e.DescribeAll(branches)
	}
	return err
}

func (e *explainer) siteOf(line routine.Line, address uint64) (view.Site, error) {
	f, err := e.Function(address)
	if err != nil || f == nil {
		return view.Site{}, err
	}
	e.Optimised = f.Optimised
	row := f.RowAt(address)
	if wanted := (routine.Row{File: line.File, Line: line.Line}); line.Line != 0 && !row.SameLine(wanted) {
		// In optimised code several lines can start at one instruction.
		if at := slices.IndexFunc(f.Rows, wanted.SameLine); at >= 0 {
			row = f.Rows[at]
		}
		row.File, row.Line = line.File, line.Line
	}
	return e.Sources.Site(f.PlaceOf(row)), nil
}
