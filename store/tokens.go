package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/mattn/go-sqlite3"
)

// ErrTokenExists means that a token in use already has the name.
var ErrTokenExists = errors.New("token exists")

// Token describes a token. Its secret is not stored.
type Token struct {
	Name      string
	CreatedAt time.Time
	RevokedAt time.Time // zero while it is in use
}

func scanToken(r row) (t Token, err error) {
	err = r.Scan(&t.Name, millis{&t.CreatedAt}, millis{&t.RevokedAt})
	return t, err
}

// AddToken stores a token's hash and audits that, or fails with ErrTokenExists.
func (s *Store) AddToken(ctx context.Context, name string, hash []byte) error {
	err := s.commit(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `INSERT INTO tokens (hash, name, created_at) VALUES (?,?,?)`, hash, name, time.Now().UnixMilli()); err != nil {
			return err
		}
		return logOperator(ctx, tx, "token_create", "name", name)
	})
	if failure, ok := errors.AsType[sqlite3.Error](err); ok && failure.ExtendedCode == sqlite3.ErrConstraintUnique {
		return ErrTokenExists
	}
	return err
}

// TokenByHash returns the token in use that has the hash, or ErrNotFound.
func (s *Store) TokenByHash(ctx context.Context, hash []byte) (Token, error) {
	return one(ctx, s, scanToken, `SELECT name, created_at, revoked_at FROM tokens WHERE hash = ? AND revoked_at IS NULL`, hash)
}

// RevokedToken returns the revoked token that had the hash, or ErrNotFound.
func (s *Store) RevokedToken(ctx context.Context, hash []byte) (Token, error) {
	return one(ctx, s, scanToken, `SELECT name, created_at, revoked_at FROM tokens WHERE hash = ? AND revoked_at IS NOT NULL`, hash)
}

// Tokens returns every token, revoked ones included, oldest first.
func (s *Store) Tokens(ctx context.Context) ([]Token, error) {
	return list(ctx, s, scanToken, `SELECT name, created_at, revoked_at FROM tokens ORDER BY rowid`)
}

// RevokeToken ends the use of a token and audits that, or fails with ErrNotFound.
func (s *Store) RevokeToken(ctx context.Context, name string) error {
	return s.commit(ctx, func(tx *sql.Tx) error {
		var stored string // as it was spelt when it was made
		err := tx.QueryRowContext(ctx, `UPDATE tokens SET revoked_at = ? WHERE name = ? AND revoked_at IS NULL RETURNING name`,
			time.Now().UnixMilli(), name).Scan(&stored)
		if errors.Is(err, sql.ErrNoRows) {
			return ErrNotFound
		} else if err != nil {
			return err
		}
		return logOperator(ctx, tx, "token_revoke", "name", stored)
	})
}
