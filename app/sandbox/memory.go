package sandbox

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/fault"
)

const memoryCheckInterval = 200 * time.Millisecond

// watchMemory kills the sandbox if it uses more than limit bytes.
//
// A limit on address space would be simpler, but sanitizers and Go reserve
// terabytes that they never touch, and a container cannot count on its own cgroups.
func (p *Process) watchMemory(limit int64) {
	for pause := memoryCheckInterval; ; {
		select {
		case <-p.done:
			return
		case <-time.After(pause):
		}
		started := time.Now()
		if p.exceeds(limit) {
			p.stopped.Store(fault.New(fault.Limit, "The sandbox used more than its %s of memory, and was stopped.", humanize.IBytes(uint64(limit))).
				Then("Use a smaller input, or fewer checkpoints. The operator can raise RRSCOPE_MAX_MEMORY."))
			p.Signal(unix.SIGKILL)
			return
		}
		// With hundreds of checkpoints a check is slow. It gets at most a fiftieth of a core.
		pause = max(memoryCheckInterval, min(50*time.Since(started), 5*time.Second))
	}
}

func (p *Process) exceeds(limit int64) bool {
	root := p.root()
	if root == nil {
		return false
	}
	defer func() { _ = root.Close() }()
	pids, files := members(root), tmpfsUse(root, "tmp")+tmpfsUse(root, "dev/shm")+tmpfsUse(root, "dev")
	// This sum is quick, and too high: it counts a page once for each process that shares it.
	if private, shared := sumMemory(root, pids, "status", "RssAnon", "RssShmem"); private+shared+files <= limit {
		return false
	}
	// rr's checkpoints are forks, which share most of their pages. Shared memory may be those same files.
	private, shared := sumMemory(root, pids, "smaps_rollup", "Pss_Anon", "Pss_Shmem")
	return private+max(shared, files) > limit
}

func sumMemory(root *os.Root, pids []int, file, privateField, sharedField string) (private, shared int64) {
	for _, pid := range pids {
		text, _ := root.ReadFile(fmt.Sprintf("proc/%d/%s", pid, file)) // empty once it has ended
		private, shared = private+kilobytes(text, privateField)<<10, shared+kilobytes(text, sharedField)<<10
	}
	return private, shared
}

// kilobytes reads a line such as "RssAnon:   120 kB".
func kilobytes(text []byte, field string) int64 {
	_, rest, _ := bytes.Cut(text, []byte("\n"+field+":"))
	number, _, _ := bytes.Cut(rest, []byte("kB"))
	size, _ := strconv.ParseInt(string(bytes.TrimSpace(number)), 10, 64)
	return size
}

func tmpfsUse(root *os.Root, path string) int64 {
	dir, err := root.Open(path)
	if err != nil {
		return 0
	}
	defer func() { _ = dir.Close() }()
	var disk unix.Statfs_t
	if unix.Fstatfs(int(dir.Fd()), &disk) != nil || disk.Type != unix.TMPFS_MAGIC {
		return 0
	}
	return int64(disk.Blocks-disk.Bfree) * disk.Bsize
}
