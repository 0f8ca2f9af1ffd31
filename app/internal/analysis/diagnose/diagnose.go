// Package diagnose finds what failed in a trace, and suggests how to find out why.
package diagnose

import (
	"cmp"
	"context"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/internal/verdict"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
)

// DiagnoseRequest names a trace.
type DiagnoseRequest struct {
	Trace string `json:"trace,omitempty" jsonschema:"A name or path from record or traces_list. Omit it for the latest."`
	Test  string `json:"test,omitempty" jsonschema:"The failed test to open on: its name, or a part that only one has. Omit it for a crash, or else the first."`
}

const (
	warningsBudget = 1500
	listingMargin  = 4
)

// finding is a Diagnosis, and the state of the session that it opens.
type finding struct {
	Diagnosis Diagnosis
	State     session.State
	Chosen    FailedTest // as the replay showed it
	holders   []string   // pointers to the objects that the bad value may have been read from
	refused   string     // the pointer that free refused, when the heap may be damaged
	partial   bool       // the look at the heap failed, and might not another time
}

// Diagnose finds what failed in a trace and opens a session there.
func Diagnose(ctx context.Context, s *analysis.Desk, request DiagnoseRequest) (Diagnosis, error) {
	trace, err := s.Traces.Find(request.Trace)
	if err != nil {
		return Diagnosis{}, err
	}
	f, tests, err := chooseFailure(ctx, s, trace, request.Test)
	if err != nil {
		return Diagnosis{}, session.Cause(ctx, err)
	}
	trace = f.trace
	found, err := f.recall(ctx, s)
	if err != nil {
		return Diagnosis{}, session.Cause(ctx, err)
	}
	d, failure := found.Diagnosis, ""
	d.listTests(tests, f, found.Chosen)
	d.Warnings = view.Fit(append(f.index.Interference(), trace.Warnings()...), warningsBudget)
	if d.Trace = trace.Name; d.Failed {
		failure = d.Failure
	}
	if d.SessionID, err = s.Sessions.OpenAt(ctx, trace, found.State, failure); err != nil {
		return d, err
	}
	address := func(call *view.Call) {
		if call.Tool == "output" || call.Tool == "output_origin" {
			call.Arguments.Trace = trace.Name
		} else {
			call.Arguments.SessionID = d.SessionID
		}
	}
	address(&d.Next)
	for i := range d.Alternatives {
		address(&d.Alternatives[i])
	}
	if passing := s.Traces.PassingFor(trace); passing != nil {
		d.Alternatives = append(d.Alternatives, view.Call{
			Tool: "compare", Arguments: view.Arguments{Trace: trace.Name, Passing: passing.Name, Test: request.Test}, Why: "To see where this run parts from one that passed.",
		})
	}
	return d, answers.Keep(ctx, s.Answers, d.SessionID, "diagnose", "", view.Page{}, d)
}

func investigate(ctx context.Context, s *analysis.Desk, f failure) (found finding, err error) {
	found.Diagnosis = Diagnosis{
		Failed: f.Kind != verdict.None, Kind: string(f.Kind), Command: session.CommandOf(f.process()),
		Output: f.verdict.Output, Others: f.others(),
	}
	if exit := f.process().Exit; exit != nil && f.Kind != verdict.Hang {
		found.Diagnosis.ExitCode = new(exit.Status())
	}
	target := f.target()
	err = s.Drive(ctx, target, func(r *analysis.Probe) error {
		return (&examiner{Probe: r, failure: f, finding: &found, Diagnosis: &found.Diagnosis, hang: newHang()}).examine()
	})
	if err == nil {
		lookAtHeap(ctx, s, target, &found)
		lookAtWriters(ctx, s, f, &found)
	}
	return found, cmp.Or(err, ctx.Err())
}

// examiner looks at one failure in a replay.
type examiner struct {
	*analysis.Probe
	*Diagnosis
	failure failure
	finding *finding
	fault   *traces.Signal // the instruction's own signal, if the replay stands at one
	tid     int            // the thread to show
	frames  replay.Frames
	hang
	// astray says why the replay does not stand where the test failed, if it does not.
	astray string
	// complainer is the code that printed an exit's complaint. The replay stands there if atComplaint.
	complainer  view.Place
	atComplaint bool
}

func (e *examiner) examine() (err error) {
	if err := e.goToFailure(); err != nil {
		return err
	}
	if e.failure.isGoHang() {
		if err := e.examineGoHang(); err != nil {
			return err
		}
	}
	e.tid = cmp.Or(e.tid, e.Stop().Tid)
	stop := session.Stop{Reason: "moment", Signal: e.Signal}
	if e.Signal != nil {
		stop.Reason = "signal-received"
	}
	if _, err := e.Select(e.Ctx, replay.Selection{Tid: e.Stop().Tid}); err != nil {
		return err
	}
	if stop, _, err = session.StopAt(e.Ctx, e.Replay, e.Sources, stop); err != nil {
		return err
	}
	if e.Scene, e.frames, err = e.SceneOf(e.tid, listingMargin); err != nil {
		return err
	}
	e.Blamed = 0
	if err := e.foldRecursion(); err != nil {
		return err
	}
	if err := e.describeTest(); err != nil {
		return err
	}
	e.finding.State = session.State{Stop: stop, Selection: replay.Selection{Tid: e.tid, Level: e.FrameNum, Goroutine: e.Task}}
	if err := e.findStuckLoop(); err != nil {
		return err
	}
	e.Failure = strings.TrimSpace(e.sentence() + " " + e.Loop)
	e.finding.State.Stop.Description = e.Failure
	return e.suggest()
}
