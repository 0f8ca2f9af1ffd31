package session

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/source"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/mi"
)

const maxStopValue = 2000

// Location is a place in the code and in time.
type Location struct {
	Event int64 `json:"event"`
	Tick  int64 `json:"tick"`
	view.Place
	Address string `json:"address"`
}

// Signal names a signal.
type Signal struct {
	Name    string `json:"name"`
	Meaning string `json:"meaning"`
}

// Watched is what a watchpoint saw, in program order whichever way the replay was going.
type Watched struct {
	WatchpointID int    `json:"watchpoint_id"`
	Expression   string `json:"expression"`
	Before       string `json:"before"`
	After        string `json:"after"`
}

// UserFrame is the innermost frame of the user's own code.
type UserFrame struct {
	FrameNum int `json:"frame_num"`
	view.Site
}

// Stop is where a session has stopped, and why.
type Stop struct {
	Reason       string     `json:"reason" jsonschema:"gdb's reason, such as breakpoint-hit, watchpoint-trigger, signal-received, end-stepping-range, function-finished, exited-normally, exited, exited-signalled or no-history; or interrupted, exec, moment or end-of-recording"`
	Description  string     `json:"description" jsonschema:"why it stopped, in plain terms"`
	Location     Location   `json:"location"`
	Source       string     `json:"source,omitempty" jsonschema:"the line that is about to run"`
	Moment       string     `json:"moment" jsonschema:"this exact position, for goto"`
	Pid          int        `json:"pid"`
	ThreadID     int        `json:"thread_id"`
	UserFrame    *UserFrame `json:"user_frame,omitempty" jsonschema:"your own code, when the stop is inside a library"`
	Signal       *Signal    `json:"signal,omitempty"`
	BreakpointID int        `json:"breakpoint_id,omitempty"`
	Watchpoint   *Watched   `json:"watchpoint,omitempty"`
	ReturnValue  string     `json:"return_value,omitempty"`
	ExitCode     *int       `json:"exit_code,omitempty" jsonschema:"at the end of the process; -N for death by signal N"`
	Note         string     `json:"note,omitempty"`

	SourceWarning string `json:"source_warning,omitempty" jsonschema:"why source may not be the line that ran"`
}

// why is the part of a Stop that its cause decides.
type why struct {
	reason, text string
	details      Stop
}

// StopAt describes where a replay is. gdb must have the stopped thread selected.
func StopAt(ctx context.Context, r *replay.Replay, sources *source.Finder, stop Stop) (Stop, replay.Frames, error) {
	frames, err := r.ToUser(ctx)
	if err != nil {
		return stop, nil, err
	}
	here, err := r.Here() // known since ToUser, so it cannot fail
	here.Hidden = frames[0].Hidden
	sources = sources.For(r.Target.Trace)
	site := sources.Site(frames[0].Place())
	stop.Location = Location{Event: here.Event, Tick: here.Ticks, Place: site.Place, Address: view.Hex(here.PC)}
	stop.Source, stop.SourceWarning, stop.Moment = site.Source, site.SourceWarning, here.String()
	stop.Pid, stop.ThreadID = r.Target.Process.Pid, r.Target.ThreadNumber(here.Tid)
	if user := frames.User(); user.Level > 0 {
		stop.UserFrame = &UserFrame{FrameNum: user.Level, Site: sources.Site(user.Place())}
	}
	return stop, frames, err
}

// settle makes the replay's position the session's.
func (l *live) settle(ctx context.Context, cause why) error {
	here, err := l.r.Here()
	if err != nil {
		return err
	}
	if here.End {
		cause = ended(l.r.Target)
	}
	cause.details.Reason, cause.details.Description = cause.reason, cause.text
	stop, frames, err := StopAt(context.WithoutCancel(ctx), l.r.Replay, l.sources, cause.details)
	if err != nil {
		l.r.Discard()
		return err
	}
	here.Hidden = frames[0].Hidden
	l.At, l.Stop, l.Selection = here.Moment, stop, replay.Selection{Tid: here.Tid}
	return nil
}

func ended(target replay.Target) why {
	process := target.Process
	cause := why{
		reason: "end-of-recording",
		text:   fmt.Sprintf("End of the process: it %s. You can only go backwards from here.", process.Ending()),
	}
	switch exit := process.Exit; {
	case exit == nil:
	case exit.Signal != 0:
		cause.reason, cause.details.Signal, cause.details.ExitCode = "exited-signalled", new(SignalOf(exit.Signal)), new(-exit.Signal)
	case exit.Code != 0:
		cause.reason, cause.details.ExitCode = "exited", new(exit.Code)
	default:
		cause.reason, cause.details.ExitCode = "exited-normally", new(0)
	}
	return cause
}

// gdb's record of a stop at a signal catchpoint gives no reason. Only its console text does.
var caughtSignal = regexp.MustCompile(`atchpoint (\d+) \(signal (\w+)\)`)

// explain reads gdb's account of a stop.
func (l *live) explain(reply mi.Reply, backward bool) why {
	stopped, _ := reply.Last("stopped")
	record, stop := stopped.Value, l.r.Stop()
	switch caught := caughtSignal.FindStringSubmatch(reply.Output); {
	case caught != nil && stop.Signal != 0:
		id, _ := strconv.Atoi(caught[1])
		signal := Signal{Name: caught[2], Meaning: unix.SignalNum(caught[2]).String()}
		return why{"signal-received", fmt.Sprintf("Caught %s (catchpoint %d).", signal.Name, id), Stop{BreakpointID: id, Signal: &signal}}
	case stop.Halted:
		return why{reason: "interrupted", text: "Interrupted on the way. Nothing special happens here."}
	case stop.Start:
		return why{reason: "no-history", text: "Reached the start of the program going backwards. You can only go forwards from here."}
	}
	cause := why{reason: "end-stepping-range", text: "Stepped forwards."}
	if backward {
		cause.text = "Stepped backwards."
	}
	for _, reason := range record.All("reason") {
		cause.reason = reason.Text
	}
	l.explainReason(&cause, record, backward)
	return cause
}

func (l *live) explainReason(cause *why, record mi.Value, backward bool) {
	details := &cause.details
	details.BreakpointID = record.Int("bkptno")
	switch cause.reason {
	case "breakpoint-hit":
		cause.text = fmt.Sprintf("Hit breakpoint %d.", details.BreakpointID)
		if point := l.point(details.BreakpointID); point != nil && point.Catch != "" {
			cause.text = fmt.Sprintf("Caught %s (catchpoint %d).", point.Catch, point.ID)
		}
	case "signal-received":
		details.Signal = &Signal{Name: record.Str("signal-name"), Meaning: record.Str("signal-meaning")}
		cause.text = fmt.Sprintf("The thread received %s (%s).", details.Signal.Name, strings.ToLower(details.Signal.Meaning))
	case "function-finished":
		cause.text = "The function returned."
		if details.ReturnValue = shown(record.Str("return-value")); details.ReturnValue != "" {
			cause.text = fmt.Sprintf("The function returned %s.", view.Shorten(details.ReturnValue, 200))
		}
	case "syscall-entry":
		cause.text = fmt.Sprintf("About to make the system call %s.", cmp.Or(record.Str("syscall-name"), record.Str("syscall-number")))
	case "watchpoint-trigger", "read-watchpoint-trigger", "access-watchpoint-trigger":
		details.Watchpoint = l.watched(record, backward)
		cause.text = details.Watchpoint.sentence(backward)
	case "watchpoint-scope":
		cause.text = "A watched expression went out of scope, and its watchpoint was deleted."
	case "location-reached":
		cause.text = "Reached the location."
	}
}

func (l *live) watched(record mi.Value, backward bool) *Watched {
	var w Watched
	for _, kind := range []string{"wpt", "hw-rwpt", "hw-awpt"} {
		if found := record.Get(kind); found.Kind != mi.Missing {
			w.WatchpointID, w.Expression = found.Int("number"), found.Str("exp")
		}
	}
	if point := l.point(w.WatchpointID); point != nil {
		w.Expression = point.Expression
	}
	value := record.Get("value")
	w.After = shown(cmp.Or(value.Str("new"), value.Str("value")))
	w.Before = cmp.Or(shown(value.Str("old")), w.After)
	if backward { // gdb's old value is the one that it saw first
		w.Before, w.After = w.After, w.Before
	}
	return &w
}

func (w Watched) sentence(backward bool) string {
	when := "The instruction before this one"
	if backward {
		when = "This instruction, which has not run yet,"
	}
	before, after := view.Shorten(w.Before, 200), view.Shorten(w.After, 200)
	if w.Before == w.After {
		return fmt.Sprintf("%s accesses %s, which stays %s.", when, w.Expression, after)
	}
	return fmt.Sprintf("%s changes %s from %s to %s.", when, w.Expression, before, after)
}

var pointerCast = regexp.MustCompile(`^\(.*?\*\) (0x)`)

// shown tidies a value in a stop record to look as print shows it.
func shown(value string) string {
	return view.Shorten(view.Printable(pointerCast.ReplaceAllString(value, "$1")), maxStopValue)
}
