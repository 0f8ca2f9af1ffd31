package store

import (
	"context"
	"time"
)

// Session is everything needed to list an investigation or bring it back to life.
type Session struct {
	ID       string
	Owner    string
	Implicit bool

	TraceID, TraceName, TracePath string
	Program                       string
	Failure                       string
	Outline                       string
	AskedPid, AskedForkPid        int

	Moment   string
	State    string
	Closed   bool
	ClosedBy string // who did it, in words; empty if that is not known

	CreatedAt, ActiveAt time.Time
}

const sessionColumns = `id, owner, implicit, trace_id, trace_name, trace_path, program, failure, outline,
	asked_pid, asked_fork, moment, state, closed, created_at, active_at, closed_by`

func scanSession(r row) (s Session, err error) {
	err = r.Scan(&s.ID, &s.Owner, &s.Implicit, &s.TraceID, &s.TraceName, &s.TracePath, &s.Program, &s.Failure, &s.Outline,
		&s.AskedPid, &s.AskedForkPid, &s.Moment, &s.State, &s.Closed, millis{&s.CreatedAt}, millis{&s.ActiveAt}, &s.ClosedBy)
	return s, err
}

// AddSession stores a new session.
func (s *Store) AddSession(ctx context.Context, n Session) error {
	_, err := s.writer.ExecContext(ctx, `INSERT INTO sessions (`+sessionColumns+`) VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)`,
		n.ID, n.Owner, n.Implicit, n.TraceID, n.TraceName, n.TracePath, n.Program, n.Failure, n.Outline,
		n.AskedPid, n.AskedForkPid, n.Moment, n.State, n.Closed, n.CreatedAt.UnixMilli(), n.ActiveAt.UnixMilli(), n.ClosedBy)
	return err
}

// Session returns one session, open or closed, or ErrNotFound.
func (s *Store) Session(ctx context.Context, id string) (Session, error) {
	return one(ctx, s, scanSession, `SELECT `+sessionColumns+` FROM sessions WHERE id = ?`, id)
}

// ImplicitSession returns the open session that the token's run_cmd calls go to, or ErrNotFound.
func (s *Store) ImplicitSession(ctx context.Context, owner string) (Session, error) {
	return one(ctx, s, scanSession, `SELECT `+sessionColumns+` FROM sessions
		WHERE NOT closed AND owner = ? AND implicit ORDER BY created_at DESC LIMIT 1`, owner)
}

// Sessions returns a page of sessions, newest first.
func (s *Store) Sessions(ctx context.Context, withClosed bool, offset, limit int) ([]Session, error) {
	return list(ctx, s, scanSession, `SELECT `+sessionColumns+` FROM sessions
		WHERE ? OR NOT closed ORDER BY rowid DESC LIMIT ? OFFSET ?`, withClosed, limit, offset)
}

// SaveSessionState stores where a session is now.
func (s *Store) SaveSessionState(ctx context.Context, id, moment, state string) error {
	_, err := s.writer.ExecContext(ctx, `UPDATE sessions SET moment = ?, state = ?, active_at = ? WHERE id = ?`,
		moment, state, time.Now().UnixMilli(), id)
	return err
}

// CloseSession moves a session to the history.
func (s *Store) CloseSession(ctx context.Context, id string) error {
	return s.CloseSessionBy(ctx, id, "")
}

// CloseSessionBy is CloseSession that remembers who first closed it.
func (s *Store) CloseSessionBy(ctx context.Context, id, who string) error {
	_, err := s.writer.ExecContext(ctx, `UPDATE sessions SET closed = 1, closed_by = ? WHERE id = ? AND NOT closed`, who, id)
	return err
}

// DeleteSessionsBefore forgets closed sessions that were last used before the time.
func (s *Store) DeleteSessionsBefore(ctx context.Context, before time.Time) error {
	_, err := s.writer.ExecContext(ctx, `DELETE FROM sessions WHERE closed AND active_at < ?`, before.UnixMilli())
	return err
}
