package races

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/internal/rr"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
)

// Request names a process of a trace.
type Request struct {
	Trace     string `json:"trace,omitempty" jsonschema:"A name or path from record or traces_list. Omit it for the session's trace, or else the latest."`
	SessionID string `json:"session_id,omitempty" jsonschema:"A session of that trace, for whose report the answer is kept. Omit it to open one at the first race."`
	Pid       int    `json:"pid,omitempty" min:"1" jsonschema:"The process to check. Default: the one that failed, or else the one with the most threads."`
	view.Page
}

// finding is all that is known of the races of one target.
type finding struct {
	Races   []*found
	Threads int
	State   *session.State // at the first race
	// Otherwise asks for the origin of the failure's bad value, if there is one.
	Otherwise *view.Arguments

	IsGo, IsRust, NoDebugInfo, NoSource bool
	Libraries                           []string // without debug info, whose races were taken for their own ordering

	Interrupted, TooMuchMemory, TooManyThreads, TooManyRaces bool
}

// Find lists the races of a process.
func Find(ctx context.Context, s *analysis.Desk, request Request) (Races, error) {
	if _, err := request.Offset(); err != nil {
		return Races{}, err
	}
	if request.SessionID = strings.TrimSpace(request.SessionID); request.SessionID != "" {
		var done func()
		ctx, done = s.Sessions.Track(ctx, session.Ref{SessionID: request.SessionID})
		defer done()
	}
	trace, sessionID, err := traceOf(ctx, s, request)
	if err != nil {
		return Races{}, err
	}
	target, others, err := chooseTarget(trace, request.Pid)
	if err != nil {
		return Races{}, err
	}
	f, err := answers.Recall(ctx, s.Answers, answers.Ask(trace.ID, "races", [2]int64{int64(target.Process.Pid), target.Program().Event}),
		func() (finding, error) { return investigate(ctx, s, target) })
	if err != nil {
		return Races{}, session.Cause(ctx, err)
	}
	ctx = context.WithoutCancel(ctx) // an interrupt gets what there is
	if sessionID == "" && f.State != nil && request.Cursor == "" {
		if sessionID, err = s.Sessions.OpenAt(ctx, trace, *f.State, ""); err != nil {
			return Races{}, err
		}
	}
	reply, err := f.reply(target, others, sessionID, request.Page)
	if err != nil || sessionID == "" {
		return reply, err
	}
	return reply, answers.Keep(ctx, s.Answers, sessionID, "races", view.Hex(uint64(reply.Pid)), request.Page, reply)
}

func traceOf(ctx context.Context, s *analysis.Desk, request Request) (trace *traces.Trace, sessionID string, err error) {
	if request.SessionID == "" || strings.TrimSpace(request.Trace) != "" {
		if trace, err = s.Traces.Find(request.Trace); err != nil || request.SessionID == "" {
			return trace, "", err
		}
	}
	stored, err := s.Sessions.LoadOpen(ctx, session.Ref{SessionID: request.SessionID})
	if err != nil {
		return nil, "", err
	} else if trace != nil && trace.ID != stored.Row.TraceID {
		return nil, "", fault.New(fault.Invalid, "That session is of the trace %q, not of %q.", stored.Row.TraceName, trace.Name).Then("Leave one of the two out.")
	}
	trace, err = s.Sessions.Trace(stored)
	return trace, stored.Row.ID, err
}

// threadsIn counts the threads that a target starts, and its first.
func threadsIn(t replay.Target) int {
	count := 1
	for _, thread := range t.Process.Threads[1:] {
		if t.Program().Event <= thread.Start && thread.Start <= t.LastEvent() {
			count++
		}
	}
	return count
}

// chooseTarget also returns the other processes that have threads.
func chooseTarget(trace *traces.Trace, pid int) (chosen replay.Target, others []int, err error) {
	index, err := trace.Index()
	if err != nil {
		return chosen, nil, err
	}
	var targets []replay.Target
	for _, process := range index.Processes {
		best := replay.Target{Trace: trace, Process: process}
		for t, more := best.Next(); more; t, more = t.Next() {
			if threadsIn(t) >= threadsIn(best) {
				best = t
			}
		}
		targets = append(targets, best)
	}
	wanted := index.Process(pid)
	if pid != 0 && wanted == nil {
		return chosen, nil, fault.New(fault.NotFound, "Trace %q has no process %d.", trace.Name, pid).Then("trace_processes lists them.")
	} else if pid == 0 {
		wanted = trace.FailedProcess(index)
	}
	chosen = slices.MaxFunc(targets, func(a, b replay.Target) int { return cmp.Compare(threadsIn(a), threadsIn(b)) })
	for _, t := range targets {
		if t.Process == wanted && (pid != 0 || threadsIn(t) > 1) {
			chosen = t
		}
	}
	for _, t := range targets {
		if t.Process != chosen.Process && threadsIn(t) > 1 {
			others = append(others, t.Process.Pid)
		}
	}
	return chosen, others, nil
}

func investigate(ctx context.Context, s *analysis.Desk, target replay.Target) (f finding, err error) {
	if f.Threads = threadsIn(target); f.Threads == 1 {
		return f, nil
	}
	p, err := readProgram(ctx, target)
	if err != nil {
		return f, err
	}
	f.IsGo, f.NoDebugInfo = p.isGo, !p.hasDebugInfo
	err = s.Drive(ctx, target, func(r *analysis.Probe) error { return f.examine(newReader(r, p)) })
	if err == nil {
		f.markDependence(ctx, s, target)
		slices.SortStableFunc(f.Races, func(a, b *found) int { return cmp.Compare(b.weight(), a.weight()) })
	}
	if err == nil && len(f.Races) > 0 {
		f.State, err = stateAt(ctx, s, target, f.Races[0].Second)
	}
	if f.Interrupted = ctx.Err() != nil; f.Interrupted {
		return f, nil
	}
	return f, err
}

func (race *found) weight() (weight int) {
	if race.FailureDepends {
		weight += 2
	}
	if race.Lost {
		weight++
	}
	return weight
}

func (f *finding) examine(r *reader) error {
	if !r.HasLog() {
		return rr.NeedsLog("Finding races")
	}
	caller.Progress(r.Ctx, "Replaying twice: to find the shared memory, and then to watch it")
	o, searchErr := search(r, r.program, r.classify)
	if searchErr != nil && r.Ctx.Err() == nil {
		return searchErr
	}
	for _, s := range o.opaqueSites {
		if name := r.program.moduleAt(s.pc).name; name != "" && !slices.Contains(f.Libraries, name) {
			f.Libraries = append(f.Libraries, name)
		}
	}
	races, cut, err := r.describeAll(o.sorted())
	f.Races, f.TooManyRaces, f.TooMuchMemory, f.TooManyThreads = races, cut || o.overflow, o.tooMuchMemory, o.tooManyThreads
	f.IsRust = slices.ContainsFunc(races, func(race *found) bool { return strings.HasSuffix(string(race.Second.File), ".rs") })
	f.NoSource = r.lackedSource && len(races) > 0
	return cmp.Or(searchErr, err)
}

// stateAt returns the state of a session that stands at an access.
func stateAt(ctx context.Context, s *analysis.Desk, target replay.Target, a Access) (state *session.State, err error) {
	at, err := moment.Parse(a.Moment)
	if err != nil {
		return nil, err
	}
	err = s.DriveFrom(ctx, analysis.Standpoint{Trace: target.Trace, Target: target, At: at, Selection: replay.Selection{Tid: at.Tid}}, func(r *analysis.Probe) error {
		stop, _, err := session.StopAt(ctx, r.Replay, r.Sources, session.Stop{Reason: "moment", Description: "At a race."})
		if err == nil {
			state = &session.State{Stop: stop, Selection: replay.Selection{Tid: at.Tid, Level: a.FrameNum}}
		}
		return err
	})
	return state, err
}
