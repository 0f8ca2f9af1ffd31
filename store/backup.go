package store

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"
)

// Backup copies the database at path, which may be in use, to a new file that only its owner can read.
func Backup(ctx context.Context, path, to string) error {
	if _, err := os.Stat(path); err != nil {
		return err
	}
	db, err := sql.Open("sqlite3", "file:"+(&url.URL{Path: path}).EscapedPath()+"?mode=ro&_busy_timeout=5000")
	if err != nil {
		return err
	}
	defer db.Close()
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err := db.ExecContext(ctx, `VACUUM INTO ?`, to); err != nil {
		return errors.Join(err, file.Close(), os.Remove(to))
	}
	return errors.Join(file.Sync(), file.Close())
}
