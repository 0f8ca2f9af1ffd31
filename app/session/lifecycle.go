package session

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

// CreateRequest chooses the process to debug.
type CreateRequest struct {
	Trace   string `json:"trace,omitempty" jsonschema:"A name or path from traces_list or record. Omit it for the latest."`
	Pid     int    `json:"pid,omitempty" min:"0" jsonschema:"A process from trace_processes, opened just after its exec, or at its fork if it has none. Omit it for the first process."`
	ForkPid int    `json:"fork_pid,omitempty" min:"0" jsonschema:"A process from trace_processes, opened at its fork."`
}

// Summary describes a session in a list.
type Summary struct {
	SessionID string      `json:"session_id"`
	Trace     string      `json:"trace"`
	Pid       view.Number `json:"pid"`
	ForkPid   view.Number `json:"fork_pid"`
	State     string      `json:"state" jsonschema:"paused or closed"`
	Program   string      `json:"program"`
	Failure   string      `json:"failure,omitempty"`
	Moment    string      `json:"moment"`
	Owner     string      `json:"owner" jsonschema:"the name of the token that opened it"`
	ActiveAt  string      `json:"active_at"`
}

// Created is a new session.
type Created struct {
	Summary
	InitialLocation Location `json:"initial_location"`
	Hint            string   `json:"hint,omitempty"`
}

func summarize(row store.Session) Summary {
	state := "paused"
	if row.Closed {
		state = "closed"
	}
	return Summary{
		SessionID: row.ID, Trace: row.TracePath, Pid: view.Number(row.AskedPid), ForkPid: view.Number(row.AskedForkPid),
		State: state, Program: row.Program, Failure: row.Failure, Moment: row.Moment, Owner: row.Owner,
		ActiveAt: row.ActiveAt.UTC().Format(time.RFC3339),
	}
}

// Create opens a session at the start of a process.
func (m *Manager) Create(ctx context.Context, request CreateRequest) (Created, error) {
	return m.create(ctx, request, false)
}

func (m *Manager) create(ctx context.Context, request CreateRequest, implicit bool) (Created, error) {
	trace, err := m.traces.Find(request.Trace)
	if err != nil {
		return Created{}, err
	}
	index, err := trace.Index()
	if err != nil {
		return Created{}, err
	}
	target, err := chooseTarget(trace, index, request)
	if err != nil {
		return Created{}, err
	}
	l := &live{Manager: m, trace: trace, Session: &Session{Row: newRow(ctx, target, index)}}
	l.Row.AskedPid, l.Row.AskedForkPid, l.Row.Implicit = request.Pid, request.ForkPid, implicit
	l.Row.Failure = failureOf(trace, index, target.Process)
	stored := false
	defer func() { l.release(stored) }()
	if err := l.use(ctx, target); err != nil {
		return Created{}, err
	}
	if err := l.settle(ctx, why{reason: "start", text: "At the start of the process."}); err != nil {
		return Created{}, err
	}
	if err := m.add(ctx, l.Session); err != nil {
		return Created{}, err
	}
	stored, l.r.Fresh = true, false
	return Created{Summary: summarize(l.Row), InitialLocation: l.Stop.Location, Hint: hint(index, target)}, nil
}

// OpenAt stores a session at a stop that another replay has reached. It starts no replay.
func (m *Manager) OpenAt(ctx context.Context, trace *traces.Trace, state State, failure string) (id string, err error) {
	s := &Session{State: state}
	if s.At, err = moment.Parse(state.Stop.Moment); err != nil {
		return "", err
	}
	target, err := replay.TargetOf(trace, s.At)
	if err != nil {
		return "", err
	}
	index, err := trace.Index()
	if err != nil {
		return "", err
	}
	s.Row = newRow(ctx, target, index)
	s.Row.Failure, s.Row.AskedPid = failure, target.Process.Pid
	return s.Row.ID, m.add(ctx, s)
}

func newRow(ctx context.Context, target replay.Target, index *traces.Index) store.Session {
	outline, _ := json.Marshal(outlineOf(index, target.Process)) // only numbers and strings
	now, trace := time.Now(), target.Trace
	return store.Session{
		ID: uuid.NewString(), Owner: caller.Name(ctx), TraceID: trace.ID, TraceName: trace.Name, TracePath: trace.Path,
		Program: CommandOf(target.Process), Outline: string(outline), CreatedAt: now, ActiveAt: now,
	}
}

// failureOf says what went wrong in a recording. A session can go to any of its processes, so it is not only about the one that it opens on.
func failureOf(trace *traces.Trace, index *traces.Index, opened *traces.Process) string {
	var sentences []string
	endedBadly := func(p *traces.Process) bool { return p.Exit != nil && *p.Exit != (traces.Exit{}) }
	switch failed := trace.FailedProcess(index); {
	case failed == nil && trace.TimedOut && !trace.Facts.Interrupted:
		sentences = append(sentences, "The recording was cut off by its timeout.")
	case failed == nil:
	case !endedBadly(failed):
		sentences = append(sentences, fmt.Sprintf("Process %d (%s) reported a failure.", failed.Pid, CommandOf(failed)))
	case failed != opened:
		sentences = append(sentences, fmt.Sprintf("Process %d (%s) %s.", failed.Pid, CommandOf(failed), failed.Ending()))
	}
	if endedBadly(opened) {
		sentences = append(sentences, fmt.Sprintf("Process %d %s.", opened.Pid, opened.Ending()))
	}
	return strings.Join(sentences, " ")
}

func (m *Manager) add(ctx context.Context, s *Session) error {
	state, err := json.Marshal(s.State)
	if err != nil {
		return err
	}
	s.Row.Moment, s.Row.State = s.At.String(), string(state)
	return m.store.AddSession(ctx, s.Row)
}

func chooseTarget(trace *traces.Trace, index *traces.Index, request CreateRequest) (replay.Target, error) {
	if request.Pid != 0 && request.ForkPid != 0 {
		return replay.Target{}, fault.New(fault.Invalid, "Give pid or fork_pid, not both.")
	}
	pid := cmp.Or(request.Pid, request.ForkPid, index.Processes[0].Pid)
	target := replay.Target{Trace: trace, Process: index.Process(pid)}
	if target.Process == nil {
		return target, fault.New(fault.NotFound, "Trace %s has no process %d.", trace.Name, pid).Then("Call trace_processes to see them.")
	}
	if next, execs := target.Next(); execs && request.Pid != 0 && target.Program().Forked {
		return next, nil
	}
	return target, nil
}

// hint points at what the caller probably wants instead: a test runner or a wrapper is rarely the program of interest.
func hint(index *traces.Index, target replay.Target) string {
	for _, other := range index.Processes {
		if other != target.Process && other.Fatal != nil && target.Process.Fatal == nil {
			return fmt.Sprintf("Process %d (%s) %s. Open it with pid, or call diagnose.", other.Pid, CommandOf(other), other.Ending())
		}
	}
	if _, execs := target.Next(); execs {
		return fmt.Sprintf("This process later becomes %s. Set breakpoints for that now: continue follows the exec.", CommandOf(target.Process))
	}
	return ""
}

// ListRequest pages through the sessions.
type ListRequest struct {
	IncludeClosed bool `json:"include_closed,omitempty" jsonschema:"Also list the history."`
	view.Page
}

// List is a page of sessions.
type List struct {
	Sessions []Summary `json:"sessions"`
	view.More
}

// List returns sessions, newest first.
func (m *Manager) List(ctx context.Context, request ListRequest) (List, error) {
	first, err := request.Offset()
	if err != nil {
		return List{}, err
	}
	rows, err := m.store.Sessions(ctx, request.IncludeClosed, first, 100)
	var all []Summary
	for _, row := range rows {
		all = append(all, summarize(row))
	}
	list := List{Sessions: view.Fit(all, view.Budget)}
	list.More = view.MoreAfter(first+len(list.Sessions), len(list.Sessions) < len(all))
	return list, err
}

// Closed confirms a close.
type Closed struct {
	Success bool `json:"success"`
}

// Close stops a session's work and processes, and moves it to the history. Closing twice is harmless.
func (m *Manager) Close(ctx context.Context, ref Ref) (Closed, error) {
	s, err := m.Load(ctx, ref)
	if err != nil {
		return Closed{}, err
	}
	s.Row.ClosedBy = caller.Describe(ctx)
	if err := m.store.CloseSessionBy(ctx, s.Row.ID, s.Row.ClosedBy); err != nil {
		return Closed{}, err
	}
	_, err = m.cancelCalls(ctx, s.Row.ID, closing{closedError(s.Row)})
	m.pool.DropOwner(s.Row.ID)
	m.pool.DropQueries(s.Row.TracePath)
	return Closed{Success: true}, err
}

// Interrupt stops a session's calls and queries, and returns where it is then.
func (m *Manager) Interrupt(ctx context.Context, ref Ref) (stop Stop, wasBusy bool, err error) {
	if wasBusy, err = m.cancelCalls(ctx, ref.id(), fault.New(fault.Conflict, "The call was interrupted before it had a result.")); err != nil {
		return stop, wasBusy, err
	}
	s, err := m.LoadOpen(ctx, ref)
	if err != nil {
		return stop, wasBusy, err
	}
	if !wasBusy {
		s.Stop.Note = "Nothing was running: this is the latest stop."
	}
	return s.Stop.requoted(m.Sources(s)), wasBusy, nil
}

// Position is where a session is in its recording.
type Position struct {
	Event    int64    `json:"event" jsonschema:"the last completed event; events are numbered across all processes"`
	Tick     int64    `json:"tick" jsonschema:"conditional branches that the thread has run"`
	Moment   string   `json:"moment"`
	Trace    string   `json:"trace"`
	Pid      int      `json:"pid"`
	ThreadID int      `json:"thread_id"`
	Location Location `json:"location"`
}

// When returns a session's position. It needs no replay.
func (m *Manager) When(ctx context.Context, ref Ref) (Position, error) {
	s, err := m.LoadOpen(ctx, ref)
	if err != nil {
		return Position{}, err
	}
	return Position{
		Event: s.At.Event, Tick: s.At.Ticks, Moment: s.Row.Moment, Trace: s.Row.TracePath,
		Pid: s.Stop.Pid, ThreadID: s.Stop.ThreadID, Location: s.Stop.Location,
	}, nil
}
