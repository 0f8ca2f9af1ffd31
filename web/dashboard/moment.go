package dashboard

import (
	"cmp"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/query"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

type momentPage struct {
	Row      store.Session
	At       moment.Moment
	Here     viewpoint // with its frame always given
	Link     string    // to share
	Takeover string    // the arguments of rrscope gdb and rrscope dap
	Sight    query.Sight
	Problem  string // why it could not be replayed
	Refusal  string // why it is not the frame or the step that was asked for
	Failure  bool
	Reasons  []reason
	Answer   *call
	Next     []suggestion
	Source   sourcePane
	Stack    []frameGroup
	Steps    []step
	Notes    []note
	Timeline timeline
}

func (d *dashboard) showMoment(c echo.Context) error {
	v, err := linkedViewpoint(c)
	if err != nil {
		return err
	}
	return d.renderMoment(c, v, "")
}

func (d *dashboard) renderMoment(c echo.Context, v viewpoint, refusal string) error {
	ctx := c.Request().Context()
	s, err := d.sessionNamed(ctx, v.SessionID)
	if err != nil {
		return err
	}
	at, err := moment.Parse(v.Moment)
	if err != nil {
		return fault.New(fault.Invalid, "%.80q is not a moment.", v.Moment).Then("The link may have been cut short.")
	} else if at.Trace != s.At.Trace {
		return fault.New(fault.NotFound, "That moment is from another recording than this session's.")
	}
	v.SessionID, v.Moment = s.Row.ID, at.String()
	i, err := d.investigate(ctx, s, callRange{})
	if err != nil {
		return err
	}
	page := momentPage{Row: s.Row, At: at, Refusal: refusal, Failure: isAt(i.Failure.Moment, at), Timeline: drawTimeline(i, v.Moment)}
	if page.Answer, err = d.answerBeside(ctx, i, v.Call, at); err != nil {
		return err
	} else if page.Answer == nil {
		v.Call = 0
	}
	if err := d.recallCallsAbout(ctx, &i, v.Moment); err != nil {
		return err
	}
	page.Reasons = i.reasonsFor(at, page.Answer)
	page.Notes = i.placeNotes(last(slices.DeleteFunc(slices.Clone(i.Notes), func(n store.Note) bool { return !isAt(n.Moment, at) }), notesShown))
	if err := d.replayInto(c, &page, i, v); err != nil {
		return err
	}
	page.Stack = groupFrames(page.Sight.Stack, page.Sight.FrameNum)
	return render(c, frame{Template: "moment", Title: cmp.Or(string(page.Source.Function), "A moment"), Tab: "sessions"}, page)
}

// isAt reports whether a moment's text names at, although one of the two may come from a list and be bare.
func isAt(text string, at moment.Moment) bool {
	m, err := moment.Parse(text)
	return err == nil && m.Tid == at.Tid && m.Same(at)
}

// replayInto fills in what only the trace knows, or else what the history remembers of it.
func (d *dashboard) replayInto(c echo.Context, page *momentPage, i investigation, v viewpoint) (err error) {
	if v.chosen() {
		if page.Sight, err = d.lookFrom(c, v, nil); err != nil {
			page.Refusal, v = err.Error(), viewpoint{query.Viewpoint{SessionID: v.SessionID, Moment: v.Moment}, v.Call}
		}
	}
	page.Here, page.Link = v, d.PublicURL+v.URL()
	var cited *link
	if !v.chosen() {
		if cited = citedIn(page.Reasons); page.Failure && i.Diagnosis.Failed {
			page.Here = i.blamed(v)
		}
		page.Sight, err = d.lookFrom(c, page.Here, cited)
	}
	if fault.CodeOf(err) != fault.Internal {
		page.Here, page.Problem, page.Refusal = v, err.Error(), ""
		page.Sight, page.Source = i.remembered(v.Moment)
		return nil
	} else if err != nil {
		return err
	}
	page.Here.FrameNum, page.Steps = &page.Sight.FrameNum, stepsFrom(page.Sight)
	if page.At, err = moment.Parse(page.Sight.Moment); err != nil {
		return err
	}
	page.Source = sourceOf(c, i.sources, v, page.Sight, cited)
	if page.Failure && (page.Answer == nil || len(page.Answer.Exhibit.Next) == 0) {
		page.Next = i.NextSteps()
	}
	page.Takeover = shellWord(d.PublicURL+viewpoint{Viewpoint: page.Here.Viewpoint}.URL()) + " --url " + shellWord(d.PublicURL)
	if len(page.Source.Lines) == 0 {
		return nil
	}
	if err := d.countRuns(c, page); err != nil {
		return err
	}
	return d.markCourse(c, page)
}

func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// blamed turns to the frame that the diagnosis is of. In a hang, its thread is not the one that ran last.
func (i investigation) blamed(v viewpoint) viewpoint {
	v.FrameNum = &i.Diagnosis.FrameNum
	if at, _ := moment.Parse(i.Diagnosis.Moment); len(i.Diagnosis.Goroutines) > 0 {
		v.GoroutineID = i.Diagnosis.Goroutines[0].GoroutineID
	} else if failedTid(i) != at.Tid {
		v.ThreadID = i.Diagnosis.ThreadID
	}
	return v
}

// lookFrom prefers the frame at the place that a link was labelled with, as that of an inlined call may not be the usual one.
func (d *dashboard) lookFrom(c echo.Context, v viewpoint, cited *link) (sight query.Sight, err error) {
	ctx := c.Request().Context()
	err = d.audited(c, lookAtFrame, look{Viewpoint: v.Viewpoint}, func() (glimpse, error) {
		sight, err = d.App.Queries.Look(ctx, v.Viewpoint)
		if err == nil && cited != nil && !cited.Done && cited.File != "" && cited.Place != sight.Place {
			if n := slices.IndexFunc(sight.Stack, func(f query.StackFrame) bool { return f.Place == cited.Place }); n >= 0 {
				v.FrameNum = &sight.Stack[n].FrameNum
				sight, err = d.App.Queries.Look(ctx, v.Viewpoint)
			}
		}
		focus := view.Focus{ThreadID: sight.ThreadID, GoroutineID: sight.GoroutineID, FrameNum: sight.FrameNum, Site: view.Site{Place: sight.Place}}
		return glimpse{Moment: v.Moment, Focus: focus}, err
	})
	return sight, err
}

// remembered is what the history alone knows of a moment.
func (i investigation) remembered(name string) (sight query.Sight, pane sourcePane) {
	scene := query.Scene{Site: i.sites[name]}
	if name == i.Diagnosis.Moment {
		scene = i.Diagnosis.Scene
	} else if scene.Source != "" {
		scene.Listing = listingOf(scene.Site)
	}
	sight.Pid, sight.ThreadID, sight.FrameNum, sight.Stack, sight.PythonStack = scene.Pid, scene.ThreadID, scene.FrameNum, scene.Stack, scene.PythonStack
	for _, local := range scene.Locals {
		sight.Locals = append(sight.Locals, query.SeenValue{Var: local})
	}
	pane = sourcePane{Site: scene.Site, Missing: scene.Missing}
	for _, line := range highlight(scene.Place, scene.Listing, len(scene.Listing)) {
		pane.Lines = append(pane.Lines, sourceLine{codeLine: line})
	}
	return sight, pane
}

// frameGroup is frames that are shown together: either as they are, or folded as a run of library code.
type frameGroup struct {
	Frames []query.StackFrame
	Folded bool
}

func groupFrames(stack []query.StackFrame, chosen int) (groups []frameGroup) {
	const worthFolding = 4
	for len(stack) > 0 {
		run := slices.IndexFunc(stack, func(f query.StackFrame) bool { return f.User || f.FrameNum == chosen })
		if run < 0 {
			run = len(stack)
		}
		groups, stack = append(groups, frameGroup{stack[:max(run, 1)], run >= worthFolding}), stack[max(run, 1):]
	}
	return groups
}

// NewerFrame is the frame before this page of a long stack, or -1.
func (p momentPage) NewerFrame() int {
	if len(p.Sight.Stack) == 0 {
		return -1
	}
	return p.Sight.Stack[0].FrameNum - 1
}

// OlderFrame is the frame after this page of a long stack, or 0.
func (p momentPage) OlderFrame() int {
	if !p.Sight.MoreFrames {
		return 0
	}
	return p.Sight.Stack[len(p.Sight.Stack)-1].FrameNum + 1
}
