package query

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
)

// heapPatience bounds the look at the heap that a wild pointer gets.
const heapPatience = 3 * time.Second

// DiagnoseRequest names a trace.
type DiagnoseRequest struct {
	Trace string `json:"trace,omitempty" jsonschema:"A name or path from record or traces_list. Omit it for the latest."`
}

// finding is a Diagnosis, and the state of the session that it opens.
type finding struct {
	Diagnosis Diagnosis
	State     session.State
	holder    string // the heap object that a wild pointer was read from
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
	if err == nil && found.holder != "" {
		s.lookAtHeap(ctx, target, &found)
	}
	return found, err
}

// lookAtHeap adds whether the object that held a wild pointer had been freed, if that is quick to learn.
func (s *Service) lookAtHeap(ctx context.Context, target replay.Target, found *finding) {
	ctx, cancel := context.WithTimeout(ctx, heapPatience)
	defer cancel()
	d := &found.Diagnosis
	call := view.Call{Tool: "allocation", Arguments: view.Arguments{Expression: found.holder}, Why: "To see whether the object that held the bad value had been freed."}
	p, err := standpointOf(target, found.State)
	var life Allocation
	if err == nil {
		life, err = s.allocation(ctx, p, found.holder)
	}
	switch {
	case err != nil: // too slow, or no malloc: the caller can still ask
		d.Alternatives = append(d.Alternatives, call)
	case life.State == "freed" || life.State == "double-freed":
		d.Heap, d.Next, d.Alternatives = life.Summary, call, append(d.Alternatives, d.Next)
	case life.State == "reused":
		d.Heap, d.Alternatives = life.Summary, append(d.Alternatives, call)
	}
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

func (e *examiner) sentence() string {
	f, where := e.failure, "in "+e.Scene.Place.String()
	who := fmt.Sprintf("Process %d (%s)", f.process.Pid, e.Command)
	if len(f.process.Threads) > 1 && e.Kind != "hang" && e.Kind != "none" {
		who = fmt.Sprintf("Thread %d of process %d (%s)", e.ThreadID, f.process.Pid, e.Command)
	}
	message := strings.TrimSuffix(f.message, ".")
	switch e.Kind {
	case "none":
		return fmt.Sprintf("Nothing failed: %s %s, with no crash, panic or sanitizer report.", e.Command, f.process.Ending())
	case "hang":
		return fmt.Sprintf("%s was still running when the recording was cut off: %s.", who, describeHang(e.Threads, where))
	case "exit":
		if f.lastError.Text != "" {
			return fmt.Sprintf("%s %s %s, after printing %q.", who, f.process.Ending(), where, view.Shorten(f.lastError.Text, 200))
		}
		return fmt.Sprintf("%s %s %s.", who, f.process.Ending(), where)
	case "signal":
		return fmt.Sprintf("%s %s%s %s.", who, f.process.Ending(), e.faultDetail(), where)
	}
	verb := map[string]string{
		"abort": "aborted", "assertion": "failed an assertion", "exception": "did not catch an exception thrown",
		"panic": "panicked", "sanitizer": "got a sanitizer report",
	}[e.Kind]
	return strings.TrimSuffix(fmt.Sprintf("%s %s %s: %s", who, verb, where, message), ": ") + "."
}
