package store

import (
	"context"
	"database/sql"
	"strings"
	"sync"
	"time"
)

// Outcome is how a call ended.
type Outcome string

// The outcomes of a call.
const (
	OK      Outcome = "ok"
	Failed  Outcome = "error"
	Running Outcome = "running" // handed off as a job; a later row with the same JobID has the result
	Refused Outcome = "refused" // turned away before any tool ran
)

// AuditRow is one call or refusal.
type AuditRow struct {
	ID        int64
	At        time.Time // when it ended
	Token     string    // the token's name
	Client    string
	Tool      string // empty for a refusal
	SessionID string
	JobID     string
	Outcome   Outcome
	Duration  time.Duration
	Arguments string // JSON
	Reply     string // JSON, or the text of an error or refusal
}

// LookPrefix starts the Tool of a row for what a person looked at in a session.
// Such a row is in the log, but is no step of the session and does not make it active.
const LookPrefix = "inspect_"

const notALook = `tool NOT GLOB '` + LookPrefix + `*'`

// AuditFilter selects rows. A zero field matches all.
type AuditFilter struct {
	SessionID, Tool, Token string
	Outcome                Outcome
	Since, Until           time.Time // Since <= At < Until
	AfterID, BeforeID      int64     // for the next page, the ID of this page's last row
	OldestFirst            bool
	NoLooks                bool
	Limit                  int // 100 if zero
}

// AuditLog is the audit table, with word of new rows. A service has one.
type AuditLog struct {
	store         *Store
	insert, touch *sql.Stmt

	mu      sync.Mutex
	changed chan struct{}
}

const auditColumns = `at, token, client, tool, session_id, job_id, outcome, duration_us, arguments, reply`

// NewAuditLog returns the store's audit log.
func NewAuditLog(ctx context.Context, s *Store) (*AuditLog, error) {
	insert, err := s.writer.PrepareContext(ctx, `INSERT INTO audit (`+auditColumns+`) VALUES (?,?,?,?,?,?,?,?,?,?)`)
	if err != nil {
		return nil, err
	}
	touch, err := s.writer.PrepareContext(ctx, `UPDATE sessions SET active_at = ? WHERE id = ?`)
	return &AuditLog{store: s, insert: insert, touch: touch, changed: make(chan struct{})}, err
}

// Add stores a row, with an ID and time of its own, and marks its session as active.
// It goes on if ctx is cancelled: a call that was cut short still happened.
func (l *AuditLog) Add(ctx context.Context, r AuditRow) error {
	ctx = context.WithoutCancel(ctx)
	err := l.store.commit(ctx, func(tx *sql.Tx) error {
		now := time.Now().UnixMilli() // read inside the transaction, so that time rises with id
		_, err := tx.StmtContext(ctx, l.insert).ExecContext(ctx, now, r.Token, r.Client, r.Tool, r.SessionID, r.JobID,
			string(r.Outcome), r.Duration.Microseconds(), r.Arguments, r.Reply)
		if err == nil && r.SessionID != "" && !strings.HasPrefix(r.Tool, LookPrefix) {
			_, err = tx.StmtContext(ctx, l.touch).ExecContext(ctx, now, r.SessionID)
		}
		return err
	})
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.changed)
	l.changed = make(chan struct{})
	return nil
}

// logOperator adds a row for what was done on the data directory itself, which takes no token.
func logOperator(ctx context.Context, tx *sql.Tx, tool, argument, value string) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO audit (`+auditColumns+`) VALUES (?, '', 'the command line', ?, '', '', 'ok', 0, json_object(?, ?), '{}')`,
		time.Now().UnixMilli(), tool, argument, value)
	return err
}

// LogDeletion audits that an operator's command deleted a trace.
func (s *Store) LogDeletion(ctx context.Context, trace string) error {
	return s.commit(ctx, func(tx *sql.Tx) error { return logOperator(ctx, tx, "trace_delete", "trace", trace) })
}

// Changed is closed when the next row is added. To follow the log without a gap:
// call Changed, read the Rows after the last one seen, wait on the channel, and repeat.
func (l *AuditLog) Changed() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.changed
}

func scanAuditRow(r row) (a AuditRow, err error) {
	var micros int64
	err = r.Scan(&a.ID, millis{&a.At}, &a.Token, &a.Client, &a.Tool, &a.SessionID, &a.JobID, &a.Outcome, &micros,
		&a.Arguments, &a.Reply)
	a.Duration = time.Duration(micros) * time.Microsecond
	return a, err
}

// Row returns one row, or ErrNotFound.
func (l *AuditLog) Row(ctx context.Context, id int64) (AuditRow, error) {
	return one(ctx, l.store, scanAuditRow, `SELECT id, `+auditColumns+` FROM audit WHERE id = ?`, id)
}

// Rows returns a page of rows, newest first unless the filter says otherwise.
func (l *AuditLog) Rows(ctx context.Context, f AuditFilter) ([]AuditRow, error) {
	if f.Limit <= 0 {
		f.Limit = 100
	}
	order := " ORDER BY id DESC"
	if f.OldestFirst {
		order = " ORDER BY id"
	}
	where, args := f.conditions()
	// The page is chosen from an index alone; only its own rows are read.
	return list(ctx, l.store, scanAuditRow, `SELECT id, `+auditColumns+` FROM audit WHERE id IN
		(SELECT id FROM audit `+f.index()+` WHERE `+where+order+` LIMIT ?)`+order, append(args, f.Limit)...)
}

func (f AuditFilter) index() string {
	switch {
	case f.SessionID != "":
		return "INDEXED BY audit_by_session"
	case f.Token != "" && f.Tool != "":
		return "INDEXED BY audit_by_token_tool"
	case f.Token != "":
		return "INDEXED BY audit_by_token"
	case f.Tool != "":
		return "INDEXED BY audit_by_tool"
	default:
		return "INDEXED BY audit_by_outcome"
	}
}

// firstAt turns a time into an id, which every index can seek.
const firstAt = `coalesce((SELECT id FROM audit WHERE at >= ? ORDER BY at LIMIT 1), 1 << 62)`

func (f AuditFilter) conditions() (string, []any) {
	terms := []string{"id > max(?, " + firstAt + " - 1)"}
	args := []any{f.AfterID, f.Since.UnixMilli()}
	before, until := int64(1<<62), int64(1<<62)
	if f.BeforeID > 0 {
		before = f.BeforeID
	}
	if !f.Until.IsZero() {
		until = f.Until.UnixMilli()
	}
	terms, args = append(terms, "id < min(?, "+firstAt+")"), append(args, before, until)
	for _, equal := range [][2]string{{"session_id", f.SessionID}, {"token", f.Token}, {"tool", f.Tool}, {"outcome", string(f.Outcome)}} {
		if equal[1] != "" {
			terms, args = append(terms, equal[0]+" = ?"), append(args, equal[1])
		}
	}
	if f.NoLooks {
		terms = append(terms, notALook)
	}
	if f.Outcome == "" && f.SessionID == "" {
		terms = append(terms, "outcome IN ('ok', 'error', 'running', 'refused')")
	}
	return strings.Join(terms, " AND "), args
}

// DeleteBefore forgets old rows, except those of sessions that are still stored.
// It works in small steps, so that calls do not queue behind it.
func (l *AuditLog) DeleteBefore(ctx context.Context, before time.Time) error {
	for {
		result, err := l.store.writer.ExecContext(ctx, `DELETE FROM audit WHERE id IN (SELECT id FROM audit
			WHERE at < ? AND session_id NOT IN (SELECT id FROM sessions) LIMIT 2000)`, before.UnixMilli())
		if err != nil {
			return err
		}
		if deleted, err := result.RowsAffected(); err != nil || deleted == 0 {
			return err
		}
	}
}
