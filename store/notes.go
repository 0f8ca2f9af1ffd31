package store

import (
	"context"
	"time"
)

// Note is one entry of a session's notebook.
type Note struct {
	ID        int64
	Author    string
	Text      string
	Moment    string
	CreatedAt time.Time
}

// AddNote stores a note and returns its id.
func (s *Store) AddNote(ctx context.Context, sessionID string, n Note) (id int64, err error) {
	result, err := s.writer.ExecContext(ctx, `INSERT INTO notes (session_id, author, text, moment, created_at) VALUES (?,?,?,?,?)`,
		sessionID, n.Author, n.Text, n.Moment, n.CreatedAt.UnixMilli())
	if err != nil {
		return 0, err
	}
	return result.LastInsertId()
}

// Notes returns a session's notes, oldest first.
func (s *Store) Notes(ctx context.Context, sessionID string) ([]Note, error) {
	return list(ctx, s, func(r row) (n Note, err error) {
		err = r.Scan(&n.ID, &n.Author, &n.Text, &n.Moment, millis{&n.CreatedAt})
		return n, err
	}, `SELECT id, author, text, moment, created_at FROM notes WHERE session_id = ? ORDER BY id`, sessionID)
}
