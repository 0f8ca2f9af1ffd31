// Package store keeps sessions, answers and the audit log in SQLite.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"time"

	_ "github.com/mattn/go-sqlite3" // the driver
)

// ErrNotFound means that no row has the key.
var ErrNotFound = errors.New("not found")

// Files apply in name order and are never edited once released. The database's
// user_version counts those that it has had.
//
//go:embed migrations/*.sql
var migrations embed.FS

// Store is one database. It is safe for concurrent use, and every write is on
// disk when its method returns.
type Store struct {
	writer *writer
	reader *sql.DB
}

// Open opens or creates the database and brings its schema up to date. It
// refuses, untouched, one that a newer release wrote.
func Open(ctx context.Context, path string) (*Store, error) {
	file := "file:" + (&url.URL{Path: path}).EscapedPath() + "?_busy_timeout=5000&_stmt_cache_size=32"
	reader, err := sql.Open("sqlite3", file+"&_query_only=on")
	if err != nil {
		return nil, err
	}
	writable, err := sql.Open("sqlite3", file+"&_journal_mode=WAL&_synchronous=FULL&_foreign_keys=on&_txlock=immediate")
	if err != nil {
		return nil, errors.Join(err, reader.Close())
	}
	writable.SetMaxOpenConns(1)
	reader.SetMaxOpenConns(4)
	reader.SetMaxIdleConns(4)
	s := &Store{writer: &writer{DB: writable, reserve: reserve{path: path + "-reserve"}}, reader: reader}
	if free, err := s.writer.reserve.diskFree(); err == nil && free < reserveStep {
		s.writer.reserve.release() // even reading needs room for SQLite's index of its log, and a start writes other files too
	}
	if err := s.migrate(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("database %s: %w", path, err), s.Close())
	}
	s.writer.reserve.refill()
	return s, nil
}

// Close closes the database.
func (s *Store) Close() error { return errors.Join(s.reader.Close(), s.writer.Close()) }

func (s *Store) migrate(ctx context.Context) error {
	names, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	var version int
	if err := s.reader.QueryRowContext(ctx, "PRAGMA user_version").Scan(&version); err != nil {
		return err
	}
	if version > len(names) {
		return fmt.Errorf("a newer release wrote it (schema %d; this release knows %d): upgrade rrscope or restore a backup",
			version, len(names))
	}
	for ; version < len(names); version++ {
		script, err := migrations.ReadFile(names[version])
		if err != nil {
			return err
		}
		if err := s.commit(ctx, func(tx *sql.Tx) error {
			if _, err := tx.ExecContext(ctx, string(script)); err != nil {
				return err
			}
			return setVersion(ctx, tx, version+1)
		}); err != nil {
			return fmt.Errorf("%s: %w", names[version], err)
		}
	}
	return nil
}

func setVersion(ctx context.Context, tx *sql.Tx, version int) error {
	_, err := tx.ExecContext(ctx, fmt.Sprintf("PRAGMA user_version = %d", version))
	return err
}

func (s *Store) transact(ctx context.Context, work func(*sql.Tx) error) error {
	tx, err := s.writer.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := work(tx); err != nil {
		_ = tx.Rollback() // SQLite has often rolled back already
		return err
	}
	return tx.Commit()
}

// change runs a statement that must change a row, or fails with ErrNotFound.
func (s *Store) change(ctx context.Context, statement string, args ...any) error {
	result, err := s.writer.ExecContext(ctx, statement, args...)
	if err != nil {
		return err
	}
	if changed, err := result.RowsAffected(); err != nil || changed > 0 {
		return err
	}
	return ErrNotFound
}

// row is a *sql.Row or *sql.Rows.
type row interface{ Scan(into ...any) error }

// list runs a query and scans each row.
func list[T any](ctx context.Context, s *Store, scan func(row) (T, error), query string, args ...any) ([]T, error) {
	rows, err := s.reader.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var items []T
	for rows.Next() {
		item, err := scan(rows)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, rows.Err()
}

// one runs a query for a single row, or fails with ErrNotFound.
func one[T any](ctx context.Context, s *Store, scan func(row) (T, error), query string, args ...any) (T, error) {
	item, err := scan(s.reader.QueryRowContext(ctx, query, args...))
	if errors.Is(err, sql.ErrNoRows) {
		err = ErrNotFound
	}
	return item, err
}

// millis reads a column of Unix milliseconds, which is how every time is stored.
type millis struct{ into *time.Time }

func (m millis) Scan(value any) error {
	if n, ok := value.(int64); ok {
		*m.into = time.UnixMilli(n).UTC()
	}
	return nil
}
