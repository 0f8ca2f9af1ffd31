package host

import (
	"fmt"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/internal/files"
)

// leastRoom is what a small program's trace may need, with its copies of the libraries that it used.
const leastRoom = 16 << 20

// Room is the space for traces, in bytes.
type Room struct {
	Used, Limit int64 // by all traces together, with those being made
	DiskFree    int64
}

// MeasureRoom looks at the data directory and its disk.
func MeasureRoom(cfg config.Config) (Room, error) {
	var disk unix.Statfs_t
	err := unix.Statfs(cfg.Data, &disk)
	used := files.Size(filepath.Join(cfg.Data, "traces")) + files.Size(filepath.Join(cfg.Data, "staging"))
	return Room{Used: used, Limit: cfg.MaxDataBytes, DiskFree: int64(disk.Bavail) * disk.Bsize}, err
}

// Left is how much more the traces can take before the limit or the disk stops them.
func (r Room) Left() int64 { return max(0, min(r.Limit-r.Used, r.DiskFree)) }

// Capacity is how much they can take in all.
func (r Room) Capacity() int64 { return min(r.Limit, r.Used+r.DiskFree) }

// Problem says why recordings are likely to be refused, or is nil.
func (r Room) Problem() error {
	const deleteSome = "Delete traces in the dashboard or with `rrscope trace delete`, or "
	switch {
	case r.DiskFree < leastRoom:
		return unavailable(fmt.Sprintf("The disk has only %s free, so recordings and uploads may be refused.", inBytes(r.DiskFree)),
			deleteSome+"give the data volume more room.")
	case r.Left() < leastRoom:
		return unavailable(fmt.Sprintf("Traces take %s of their limit of %s, so recordings and uploads may be refused.", inBytes(r.Used), inBytes(r.Limit)),
			deleteSome+"raise RRSCOPE_MAX_DATA_SIZE.")
	}
	return nil
}

func (r Room) String() string {
	return fmt.Sprintf("Traces take %s of their limit of %s, and the disk has %s free.", inBytes(r.Used), inBytes(r.Limit), inBytes(r.DiskFree))
}

func inBytes(n int64) string { return humanize.IBytes(uint64(n)) }
