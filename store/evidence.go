package store

import (
	"context"
	"database/sql"
)

// Evidence is a query's reply, kept with the session so that its report outlives the trace.
type Evidence struct {
	Tool    string
	Subject string
	Body    string
}

// AddEvidence stores a reply, replacing an earlier one on the same subject.
func (s *Store) AddEvidence(ctx context.Context, sessionID string, e Evidence) error {
	return s.commit(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `INSERT INTO evidence (session_id, tool, subject, body) VALUES (?,?,?,?)
			ON CONFLICT DO UPDATE SET body = excluded.body WHERE body != excluded.body`, sessionID, e.Tool, e.Subject, e.Body); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `UPDATE evidence SET blamed = (SELECT blamed FROM evidence_blames WHERE id = evidence.id)
			WHERE session_id = ? AND tool = ? AND subject = ?`, sessionID, e.Tool, e.Subject)
		return err
	})
}

// Evidence returns a session's evidence, oldest first.
func (s *Store) Evidence(ctx context.Context, sessionID string) ([]Evidence, error) {
	return list(ctx, s, func(r row) (e Evidence, err error) {
		err = r.Scan(&e.Tool, &e.Subject, &e.Body)
		return e, err
	}, `SELECT tool, subject, body FROM evidence WHERE session_id = ? ORDER BY id`, sessionID)
}
