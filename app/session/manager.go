// Package session keeps investigations. A session is a row in SQLite; rr and gdb
// are started from that row whenever a call finds them missing.
package session

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/source"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

// Manager runs the calls of all sessions: one at a time within a session, and concurrently across them.
type Manager struct {
	cfg     config.Config
	store   *store.Store
	traces  *traces.Library
	pool    *replay.Pool
	sources *source.Finder

	mu    sync.Mutex
	gates map[string]*gate // only for sessions with a call under way
}

// gate orders a session's calls, and lets interrupt reach them.
type gate struct {
	turn  chan struct{}
	calls map[*context.CancelCauseFunc]chan struct{} // each closed when its call ends
}

// Ref names a session in a tool's arguments.
type Ref struct {
	SessionID string `json:"session_id" jsonschema:"From diagnose or session_create."`
}

func (r Ref) id() string { return strings.ToLower(strings.TrimSpace(r.SessionID)) }

// State is what a session stores beside its moment.
type State struct {
	Stop      Stop             `json:"stop"`
	Selection replay.Selection `json:"selection"`
	Points    []Point          `json:"points,omitempty"`
	LastPoint int              `json:"last_point,omitempty"`
	Setup     []string         `json:"setup,omitempty"`    // gdb commands to repeat in a fresh gdb: signal and print settings
	Reversed  bool             `json:"reversed,omitempty"` // raw commands have set exec-direction reverse
}

// Session is a stored session.
type Session struct {
	Row store.Session
	At  moment.Moment
	State
}

// NewManager returns a manager of the sessions in the store.
func NewManager(cfg config.Config, db *store.Store, library *traces.Library, pool *replay.Pool, sources *source.Finder) *Manager {
	return &Manager{cfg: cfg, store: db, traces: library, pool: pool, sources: sources, gates: map[string]*gate{}}
}

// Live returns the number of live replays.
func (m *Manager) Live() int { return m.pool.Live() }

// Load returns a session, open or closed, as it was after its last call.
func (m *Manager) Load(ctx context.Context, ref Ref) (*Session, error) {
	row, err := m.store.Session(ctx, ref.id())
	if errors.Is(err, store.ErrNotFound) {
		return nil, fault.New(fault.NotFound, "Session not found: %s.", view.Shorten(ref.SessionID, 100)).
			Then("Call session_list, or open one with diagnose or session_create.")
	} else if err != nil {
		return nil, err
	}
	s := &Session{Row: row}
	if s.At, err = moment.Parse(row.Moment); err != nil {
		return nil, err
	}
	return s, json.Unmarshal([]byte(row.State), &s.State)
}

// LoadOpen is Load for a session that must not be closed.
func (m *Manager) LoadOpen(ctx context.Context, ref Ref) (*Session, error) {
	s, err := m.Load(ctx, ref)
	if err == nil && s.Row.Closed {
		return nil, closedError(s.Row)
	}
	return s, err
}

func closedError(row store.Session) *fault.Error {
	by := ""
	if row.ClosedBy != "" {
		by = " It was closed by " + row.ClosedBy + "."
	}
	return fault.New(fault.NotFound, "Session not found: %s is closed.%s", row.ID, by).
		Then("To go on, call session_create with trace %q, then goto with moment %s.", row.TraceName, row.Moment)
}

// closing is why a call is cancelled when its session is closed. It replaces whatever the call had so far,
// which would otherwise pass for the reply of an interrupt that the caller never made.
type closing struct{ error }

func (c closing) Unwrap() error { return c.error }

// Trace returns a session's trace, or a copy of it under another name.
func (m *Manager) Trace(s *Session) (*traces.Trace, error) {
	trace, err := m.traces.Find(s.Row.TraceName)
	if err != nil || trace.ID != s.Row.TraceID {
		trace, err = m.traces.Find(s.Row.TracePath)
	}
	if fault.CodeOf(err) == fault.NotFound || (err == nil && trace.ID != s.Row.TraceID) {
		if renamed, err := m.traces.FindByID(s.Row.TraceID); err == nil {
			return renamed, nil
		}
		return nil, fault.New(fault.NotFound, "Trace not found: this session's recording, %s, has been deleted or replaced.", s.Row.TraceName).
			Then("Its notes and report remain. Record again to go on.")
	}
	return trace, err
}

// Track makes interrupt cancel the returned context, until done is called.
func (m *Manager) Track(ctx context.Context, ref Ref) (_ context.Context, done func()) {
	ctx, _, done = m.enter(ctx, ref.id())
	return ctx, done
}

func (m *Manager) enter(ctx context.Context, id string) (_ context.Context, _ *gate, leave func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	g := m.gates[id]
	if g == nil {
		g = &gate{turn: make(chan struct{}, 1), calls: map[*context.CancelCauseFunc]chan struct{}{}}
		m.gates[id] = g
	}
	g.calls[&cancel] = make(chan struct{})
	return ctx, g, func() {
		cancel(nil)
		m.mu.Lock()
		defer m.mu.Unlock()
		close(g.calls[&cancel])
		if delete(g.calls, &cancel); len(g.calls) == 0 {
			delete(m.gates, id)
		}
	}
}

// cancelCalls cancels a session's calls, waits for them to end and reports whether there were any.
func (m *Manager) cancelCalls(ctx context.Context, id string, why error) (bool, error) {
	var ending []chan struct{}
	m.mu.Lock()
	if g := m.gates[id]; g != nil {
		for cancel, ended := range g.calls {
			(*cancel)(why)
			ending = append(ending, ended)
		}
	}
	m.mu.Unlock()
	for _, ended := range ending {
		select {
		case <-ended:
		case <-ctx.Done():
			return true, ctx.Err()
		}
	}
	return len(ending) > 0, nil
}

// locked runs work on an open session, after its earlier calls.
func locked[T any](ctx context.Context, m *Manager, ref Ref, work func(context.Context, *Session) (T, error)) (result T, err error) {
	ctx, g, leave := m.enter(ctx, ref.id())
	defer leave()
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-ctx.Done():
		return result, context.Cause(ctx)
	}
	s, err := m.LoadOpen(ctx, ref)
	if err == nil {
		result, err = work(ctx, s)
	}
	return result, Cause(ctx, err)
}

// Cause replaces the bare error of a cancelled call with the reason that it was cancelled.
func Cause(ctx context.Context, err error) error {
	if _, closed := errors.AsType[closing](context.Cause(ctx)); closed || (errors.Is(err, context.Canceled) && ctx.Err() != nil) {
		return context.Cause(ctx)
	}
	return err
}

// save stores a session if it has changed. A call that was interrupted has still moved, so this ignores cancellation.
func (m *Manager) save(ctx context.Context, s *Session) error {
	state, err := json.Marshal(s.State)
	if err != nil || (string(state) == s.Row.State && s.At.String() == s.Row.Moment) {
		return err
	}
	if err := m.store.SaveSessionState(context.WithoutCancel(ctx), s.Row.ID, s.At.String(), string(state)); err != nil {
		return fault.New(fault.Unavailable, "The session could not be saved, so it stays where it was: %v.", err).
			Then("Check the free space in the data directory.")
	}
	return nil
}
