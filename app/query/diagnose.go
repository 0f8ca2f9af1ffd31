package query

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
)

// DiagnoseRequest names a trace.
type DiagnoseRequest struct {
	Trace string `json:"trace,omitempty" jsonschema:"A name or path from record or traces_list. Omit it for the latest."`
}

// finding is a Diagnosis, and the state of the session that it opens.
type finding struct {
	Diagnosis Diagnosis
	State     session.State
	holders   []string // pointers to the objects that the bad value may have been read from
	refused   string   // the pointer that free refused, when the heap may be damaged
}

// Diagnose finds what failed in a trace and opens a session there.
func (s *Service) Diagnose(ctx context.Context, request DiagnoseRequest) (Diagnosis, error) {
	trace, err := s.traces.Find(request.Trace)
	if err != nil {
		return Diagnosis{}, err
	}
	found, err := recall(ctx, s, ask(trace.ID, "diagnose", 0), func() (finding, error) { return s.investigate(ctx, trace) })
	if err != nil {
		return Diagnosis{}, session.Cause(ctx, err)
	}
	d, failure := found.Diagnosis, ""
	if d.Trace = trace.Name; d.Failed {
		failure = d.Failure
	}
	if d.SessionID, err = s.sessions.OpenAt(ctx, trace, found.State, failure); err != nil {
		return d, err
	}
	address := func(call *view.Call) {
		if call.Tool == "output" {
			call.Arguments.Trace = trace.Name
		} else {
			call.Arguments.SessionID = d.SessionID
		}
	}
	address(&d.Next)
	for i := range d.Alternatives {
		address(&d.Alternatives[i])
	}
	return d, keep(ctx, s, d.SessionID, "diagnose", "", view.Page{}, d)
}

func (s *Service) investigate(ctx context.Context, trace *traces.Trace) (found finding, err error) {
	index, err := trace.Index()
	if err != nil {
		return found, err
	}
	f, err := s.findFailure(ctx, trace, index)
	if err != nil {
		return found, err
	}
	found.Diagnosis = Diagnosis{
		Failed: f.kind != "none", Kind: f.kind, Command: session.CommandOf(f.process),
		Output: append([]string{}, f.output...), Others: f.others,
	}
	if exit := f.process.Exit; exit != nil && f.kind != "hang" {
		found.Diagnosis.ExitCode = new(exit.Status())
	}
	target := replay.TargetAt(trace, f.process, cmp.Or(f.at.Event, f.process.End))
	if f.kind == "hang" {
		target = replay.TargetAt(trace, f.process, trace.CutOffEvent)
	}
	err = s.drive(ctx, target, func(r *probe) error {
		return (&examiner{probe: r, failure: f, finding: &found, Diagnosis: &found.Diagnosis}).examine()
	})
	if err == nil {
		s.lookAtHeap(ctx, target, &found)
	}
	return found, err
}

// examiner looks at one failure in a replay.
type examiner struct {
	*probe
	*Diagnosis
	failure failure
	finding *finding
	fault   *traces.Signal // the instruction's own signal, if the replay stands at one
	tid     int            // the thread to show
	frames  replay.Frames
	waits   []WaitingThread // all of them, for a hang
}

func (e *examiner) examine() (err error) {
	if err := e.goToFailure(); err != nil {
		return err
	}
	e.tid = cmp.Or(e.tid, e.Stop().Tid)
	stop := session.Stop{Reason: "moment", Signal: e.Signal}
	if e.Signal != nil {
		stop.Reason = "signal-received"
	}
	if _, err := e.Select(e.ctx, replay.Selection{Tid: e.Stop().Tid}); err != nil {
		return err
	}
	if stop, _, err = session.StopAt(e.ctx, e.Replay, e.sources, stop); err != nil {
		return err
	}
	if e.Scene, e.frames, err = e.scene(e.tid, 4); err != nil {
		return err
	}
	e.Failure = e.sentence()
	stop.Description = e.Failure
	e.finding.State = session.State{Stop: stop, Selection: replay.Selection{Tid: e.tid, Level: e.FrameNum}}
	return e.suggest()
}

// boilerplate is what a runtime's message says that the sentence says already.
var boilerplate = regexp.MustCompile(`^thread '.*panicked at \S+:\d+:\d+: |^panic: |^terminate called after throwing an instance of |^(ERROR|WARNING): |^\S+:\d+:\d+: | at pc 0x.*| \(pid=\d+\)`)

func (e *examiner) sentence() string {
	f, where := e.failure, fmt.Sprint("in ", e.Place)
	who := fmt.Sprintf("Process %d (%s)", f.process.Pid, e.Command)
	if len(f.process.Threads) > 1 && e.Kind != "hang" && e.Kind != "none" {
		who = fmt.Sprintf("Thread %d of process %d (%s)", e.ThreadID, f.process.Pid, e.Command)
	}
	if fatal := f.process.Fatal; e.Kind == "exception" && fatal != nil && fatal.Tid != e.tid {
		who = fmt.Sprintf("Thread %d of process %d (%s)", e.Target.ThreadNumber(fatal.Tid), f.process.Pid, e.Command)
		where = fmt.Sprintf("by thread %d %s", e.ThreadID, where)
	}
	message := strings.TrimSuffix(boilerplate.ReplaceAllString(f.message, ""), ".")
	switch e.Kind {
	case "none":
		return fmt.Sprintf("Nothing failed: %s %s, with no crash, panic or sanitizer report.", e.Command, f.process.Ending())
	case "hang":
		return fmt.Sprintf("%s was still running when the recording was cut off: %s.", who, describeHang(e.waits, where))
	case "exit":
		if f.lastError.Text != "" {
			return fmt.Sprintf("%s %s %s, after printing %q.", who, f.process.Ending(), where, view.Shorten(f.lastError.Text, 200))
		}
		return fmt.Sprintf("%s %s %s.", who, f.process.Ending(), where)
	case "signal":
		if e.fault != nil && (f.process.Fatal == nil || f.process.Fatal.Number != e.fault.Number) {
			return fmt.Sprintf("%s got %s%s %s, and then %s from its handler.", who, traces.SignalName(e.fault.Number), e.faultDetail(), where, f.process.Ending())
		}
		return fmt.Sprintf("%s %s%s %s.", who, f.process.Ending(), e.faultDetail(), where)
	}
	verb := map[string]string{
		"abort": "aborted", "assertion": "failed an assertion", "exception": "did not catch an exception thrown",
		"panic": "panicked", "sanitizer": "got a sanitizer report",
	}[e.Kind]
	return strings.TrimSuffix(fmt.Sprintf("%s %s %s: %s", who, verb, where, message), ": ") + "."
}
