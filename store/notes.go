package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// repeatTime is how soon the same note again is taken for a double click or a retry.
const repeatTime = 10 * time.Second

// Note is one entry of a session's notebook.
type Note struct {
	ID        int64
	Author    string
	Text      string
	Moment    string // empty for a general note
	CreatedAt time.Time
	Focus     string // JSON, or empty
	EditedBy  string
}

// AddNote stores a note and returns its id. One that its author has only just written is not stored again.
func (s *Store) AddNote(ctx context.Context, sessionID string, n Note) (id int64, err error) {
	err = s.commit(ctx, func(tx *sql.Tx) error {
		err := tx.QueryRowContext(ctx, `SELECT id FROM notes
			WHERE session_id = ? AND created_at > ? AND author = ? AND text = ? AND moment = ? AND focus = ? AND NOT removed`,
			sessionID, n.CreatedAt.Add(-repeatTime).UnixMilli(), n.Author, n.Text, n.Moment, n.Focus).Scan(&id)
		if !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		return tx.QueryRowContext(ctx, `INSERT INTO notes (session_id, author, text, moment, created_at, focus) VALUES (?,?,?,?,?,?) RETURNING id`,
			sessionID, n.Author, n.Text, n.Moment, n.CreatedAt.UnixMilli(), n.Focus).Scan(&id)
	})
	return id, err
}

const noteColumns = `id, author, text, moment, created_at, focus, edited_by`

func scanNote(r row) (n Note, err error) {
	err = r.Scan(&n.ID, &n.Author, &n.Text, &n.Moment, millis{&n.CreatedAt}, &n.Focus, &n.EditedBy)
	return n, err
}

// Notes returns a session's notes, oldest first.
func (s *Store) Notes(ctx context.Context, sessionID string) ([]Note, error) {
	return list(ctx, s, scanNote, `SELECT `+noteColumns+` FROM notes WHERE session_id = ? AND NOT removed ORDER BY id`, sessionID)
}

// Note returns one of a session's notes, or ErrNotFound.
func (s *Store) Note(ctx context.Context, sessionID string, id int64) (Note, error) {
	return one(ctx, s, scanNote, `SELECT `+noteColumns+` FROM notes WHERE session_id = ? AND id = ? AND NOT removed`, sessionID, id)
}

// EditNote stores a note's text, moment, focus and editor, or fails with ErrNotFound.
func (s *Store) EditNote(ctx context.Context, sessionID string, n Note) error {
	return s.change(ctx, `UPDATE notes SET text = ?, moment = ?, focus = ?, edited_by = ? WHERE session_id = ? AND id = ? AND NOT removed`,
		n.Text, n.Moment, n.Focus, n.EditedBy, sessionID, n.ID)
}

// RemoveNote removes a note. It fails with ErrNotFound only if the session never had it.
func (s *Store) RemoveNote(ctx context.Context, sessionID string, id int64) error {
	return s.change(ctx, `UPDATE notes SET text = '', removed = 1 WHERE session_id = ? AND id = ?`, sessionID, id)
}
