package store

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/mattn/go-sqlite3"
	"golang.org/x/sys/unix"
)

const (
	reserveSize = 16 << 20
	reserveStep = 1 << 20 // given up at a time, since whatever filled the disk may take it too
	// leastFree is room for a few calls. With less the disk counts as full, and the reserve does not grow back.
	leastFree = 4 << 20
)

// ErrDiskFull means that the database has too little room to go on for long.
var ErrDiskFull = errors.New("the disk is full")

// reserve is a file that holds disk space back, so that a person can sign in and delete traces when the rest has gone.
// Every process that opens the database shares it. Where the file system cannot hold space, it stays empty.
type reserve struct {
	path  string
	mutex sync.Mutex
}

func (r *reserve) size() int64 {
	info, err := os.Stat(r.path)
	if err != nil {
		return 0
	}
	return info.Size()
}

func (r *reserve) diskFree() (int64, error) {
	var disk unix.Statfs_t
	err := unix.Statfs(filepath.Dir(r.path), &disk)
	return int64(disk.Bavail) * disk.Bsize, err
}

// release gives some of the space up, and reports whether there was any.
func (r *reserve) release() bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	size := r.size()
	return size > 0 && os.Truncate(r.path, max(0, size-reserveStep)) == nil
}

// refill takes back as much space as the disk can spare.
func (r *reserve) refill() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	size := r.size()
	if size >= reserveSize {
		return
	}
	free, err := r.diskFree()
	if err != nil || free < 2*leastFree+reserveStep {
		return
	}
	if file, err := os.OpenFile(r.path, os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
		_ = unix.Fallocate(int(file.Fd()), 0, 0, min(reserveSize, size+free-2*leastFree)) // the database works without it
		_ = file.Close()
	}
}

// writer is the one connection that writes, so that writers queue here and not on SQLite's lock.
type writer struct {
	*sql.DB
	reserve reserve
	failing atomic.Bool // the disk refused the last write
}

// persist repeats a write with space from the reserve, for as long as the disk is too full for it.
func (w *writer) persist(write func() error) error {
	for w.reserve.refill(); ; {
		err := write()
		failure, _ := errors.AsType[sqlite3.Error](err)
		full := failure.Code == sqlite3.ErrFull || failure.SystemErrno == syscall.ENOSPC || failure.SystemErrno == syscall.EDQUOT
		if full && w.reserve.release() {
			continue
		}
		if refused := full || failure.Code == sqlite3.ErrIoErr || failure.Code == sqlite3.ErrReadonly; refused || err == nil {
			w.failing.Store(refused)
		}
		return err
	}
}

// ExecContext runs a statement that may draw on the reserve.
func (w *writer) ExecContext(ctx context.Context, statement string, args ...any) (result sql.Result, err error) {
	err = w.persist(func() error {
		result, err = w.DB.ExecContext(ctx, statement, args...)
		return err
	})
	return result, err
}

// commit is transact for what must be kept, and so may draw on the reserve. What can be worked out again does not.
func (s *Store) commit(ctx context.Context, work func(*sql.Tx) error) error {
	return s.writer.persist(func() error { return s.transact(ctx, work) })
}

// Ping checks that the database can be read, and has room to be written.
func (s *Store) Ping(ctx context.Context) error {
	var version int
	if err := s.reader.QueryRowContext(ctx, `PRAGMA user_version`).Scan(&version); err != nil {
		return err
	}
	if free, err := s.writer.reserve.diskFree(); err == nil && free < leastFree {
		return ErrDiskFull
	}
	if !s.writer.failing.Load() {
		return nil
	}
	return s.commit(ctx, func(tx *sql.Tx) error { return setVersion(ctx, tx, version) }) // a write that changes nothing
}
