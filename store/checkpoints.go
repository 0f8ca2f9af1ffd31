package store

import (
	"context"
	"database/sql"
)

// Checkpoint is a named moment of a session.
type Checkpoint struct {
	ID     int
	Name   string
	Moment string
	State  string
}

// AddCheckpoint stores a checkpoint and returns its id. A session never uses an id twice.
func (s *Store) AddCheckpoint(ctx context.Context, sessionID string, c Checkpoint) (id int, err error) {
	err = s.commit(ctx, func(tx *sql.Tx) error {
		if err := tx.QueryRowContext(ctx, `UPDATE sessions SET last_checkpoint = last_checkpoint + 1 WHERE id = ?
			RETURNING last_checkpoint`, sessionID).Scan(&id); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO checkpoints VALUES (?,?,?,?,?)`, sessionID, id, c.Name, c.Moment, c.State)
		return err
	})
	return id, err
}

// Checkpoints returns a session's checkpoints, oldest first.
func (s *Store) Checkpoints(ctx context.Context, sessionID string) ([]Checkpoint, error) {
	return list(ctx, s, func(r row) (c Checkpoint, err error) {
		err = r.Scan(&c.ID, &c.Name, &c.Moment, &c.State)
		return c, err
	}, `SELECT id, name, moment, state FROM checkpoints WHERE session_id = ? ORDER BY id`, sessionID)
}

// DeleteCheckpoint removes a checkpoint.
func (s *Store) DeleteCheckpoint(ctx context.Context, sessionID string, id int) error {
	_, err := s.writer.ExecContext(ctx, `DELETE FROM checkpoints WHERE session_id = ? AND id = ?`, sessionID, id)
	return err
}
