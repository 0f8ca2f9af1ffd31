package store

import (
	"context"
	"database/sql"
)

// Answer is the stored result of one question about a trace. Its rows are
// appended as they are found, so an incomplete answer can be read and resumed.
type Answer struct {
	ID       int64
	Summary  string
	Complete bool
	Rows     int
}

// Answer returns the answer to a question, or ErrNotFound.
func (s *Store) Answer(ctx context.Context, traceID, question string) (Answer, error) {
	return one(ctx, s, func(r row) (a Answer, err error) {
		err = r.Scan(&a.ID, &a.Summary, &a.Complete, &a.Rows)
		return a, err
	}, `SELECT id, summary, complete, coalesce((SELECT max(number) + 1 FROM answer_rows WHERE answer_id = id), 0)
		FROM answers WHERE trace_id = ? AND question = ?`, traceID, question)
}

// ExtendAnswer creates or updates an answer. The rows are numbered from first.
func (s *Store) ExtendAnswer(ctx context.Context, traceID, question, summary string, complete bool, first int, rows []string) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		var id int64
		if err := tx.QueryRowContext(ctx, `INSERT INTO answers (trace_id, question, summary, complete) VALUES (?,?,?,?)
			ON CONFLICT DO UPDATE SET summary = excluded.summary, complete = excluded.complete RETURNING id`,
			traceID, question, summary, complete).Scan(&id); err != nil {
			return err
		}
		insert, err := tx.PrepareContext(ctx, `INSERT OR REPLACE INTO answer_rows VALUES (?,?,?)`)
		if err != nil {
			return err
		}
		defer insert.Close()
		for i, body := range rows {
			if _, err := insert.ExecContext(ctx, id, first+i, body); err != nil {
				return err
			}
		}
		return nil
	})
}

// AnswerRows returns at most limit rows of an answer, starting with row number first.
func (s *Store) AnswerRows(ctx context.Context, answerID int64, first, limit int) ([]string, error) {
	return list(ctx, s, func(r row) (body string, err error) {
		err = r.Scan(&body)
		return body, err
	}, `SELECT body FROM answer_rows WHERE answer_id = ? AND number >= ? ORDER BY number LIMIT ?`, answerID, first, limit)
}

// DeleteAnswers forgets every answer about a trace.
func (s *Store) DeleteAnswers(ctx context.Context, traceID string) error {
	_, err := s.writer.ExecContext(ctx, `DELETE FROM answers WHERE trace_id = ?`, traceID)
	return err
}
