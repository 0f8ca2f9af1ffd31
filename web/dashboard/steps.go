package dashboard

import (
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/query"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
)

// step is a button that leads to a neighbouring moment. It has the name of the tool that would do much the same to a session.
type step struct {
	Name, Label, Title string
	motion             session.Motion
}

var steps = []step{
	{"reverse_finish", "⇤ Call", "Back to where this function was called", session.Motion{Verb: session.Finish, Backward: true}},
	{"reverse_step", "↙ Into", "Back a line, into calls of your own code", session.Motion{Verb: session.Step, Backward: true}},
	{"reverse_next", "← Back", "Back a line, over calls", session.Motion{Verb: session.Next, Backward: true}},
	{"next", "Next →", "On a line, over calls", session.Motion{Verb: session.Next}},
	{"step", "Into ↘", "On a line, into calls of your own code", session.Motion{Verb: session.Step}},
	{"finish", "Out ⇥", "On to where this function returns", session.Motion{Verb: session.Finish}},
}

// stepsFrom offers none to a goroutine that is not running, since only a thread can step.
func stepsFrom(sight query.Sight) []step {
	if sight.GoroutineID != 0 && !slices.ContainsFunc(sight.Goroutines, func(g query.SeenTask) bool { return g.ID == sight.GoroutineID && g.Ran }) {
		return nil
	}
	return steps
}

// stepNotice names the notice for a step that something else ended, or is empty.
func stepNotice(stop session.Stop) string {
	switch {
	case strings.HasPrefix(stop.Reason, "exited") || stop.Reason == "end-of-recording":
		return "end"
	case slices.Contains([]string{"no-history", "signal-received", "interrupted", "exec"}, stop.Reason):
		return stop.Reason
	}
	return ""
}

func (d *dashboard) takeStep(c echo.Context) error {
	v, err := viewpointIn(c.FormValue)
	if err != nil {
		return err
	}
	n := slices.IndexFunc(steps, func(s step) bool { return s.Name == c.Param("step") })
	if n < 0 {
		return fault.New(fault.NotFound, "There is no step %.40q.", c.Param("step"))
	}
	var stop session.Stop
	err = d.audited(c, lookAtStep, look{Viewpoint: v.Viewpoint, Step: steps[n].Name}, func() (glimpse, error) {
		stop, err = d.App.Queries.StepFrom(c.Request().Context(), v.Viewpoint, steps[n].motion)
		return glimpse{Moment: stop.Moment, Focus: view.Focus{Site: stop.Site()}}, err
	})
	if fault.CodeOf(err) != fault.Internal {
		return d.renderMoment(c, v, "That step could not be taken. "+err.Error())
	} else if err != nil {
		return err
	}
	next := viewpoint{query.Viewpoint{SessionID: v.SessionID, Moment: stop.Moment}, v.Call}
	if notice := stepNotice(stop); notice != "" {
		return c.Redirect(http.StatusSeeOther, next.URL("after", notice))
	}
	next.FrameNum = new(0) // which is in a library if the step began in one
	return c.Redirect(http.StatusSeeOther, next.URL())
}
