package replay

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/sandbox"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/mi"
)

//go:embed scripts/*.py scripts/rrscope/*.py
var scripts embed.FS

const (
	scriptsMountPoint = "/run/rrscope/gdb"
	rrPort            = 2159 // every sandbox has its own loopback
	// A large program's symbols, or a process late in a long trace, take minutes.
	launchTimeout = time.Hour
)

// Starts rr, then becomes gdb. rr gets descriptor 4 as its stderr, and neither of the streams that carry MI.
const launchScript = `"$@" </dev/null >/dev/null 2>&4 3>&- 4>&- &
exec gdb -nx -q --interpreter=mi4 -iex 'set auto-load off' -iex 'set debuginfod enabled off' \
	-iex 'maintenance set target-async off' -iex 'source ` + scriptsMountPoint + `/start.py' 2>/dev/null 4>&-`

// Launcher starts replays.
type Launcher struct {
	box       *sandbox.Sandbox
	host      *host.Host
	scripts   string
	workspace string
}

// NewLauncher unpacks gdb's scripts under the data directory.
func NewLauncher(cfg config.Config, box *sandbox.Sandbox, h *host.Host) (*Launcher, error) {
	l := &Launcher{box: box, host: h, scripts: filepath.Join(cfg.Data, "gdb"), workspace: cfg.Workspace}
	files, err := fs.Sub(scripts, "scripts")
	if err != nil {
		return nil, err
	}
	if err := os.RemoveAll(l.scripts); err != nil {
		return nil, err
	}
	return l, os.CopyFS(l.scripts, files)
}

// Launch starts a replay, stopped where the target begins.
func (l *Launcher) Launch(ctx context.Context, target Target) (*Replay, error) {
	r := &Replay{Target: target, gdbTurn: make(chan struct{}, 1), closed: make(chan struct{})}
	sockets, err := l.spawn(r)
	if err != nil {
		r.Close()
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, launchTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, r.Close)()
	if err = r.attach(ctx, sockets); err == nil {
		return r, nil
	}
	r.Close()
	if _, explained := errors.AsType[*fault.Error](err); explained && ctx.Err() == nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, fault.New(fault.Conflict, "The replay was interrupted before it had started.")
	}
	return nil, r.death(ctx)
}

// spawn starts the sandbox, and returns the socket over which gdb hands out two more.
func (l *Launcher) spawn(r *Replay) (*os.File, error) {
	trace := r.Target.Trace
	if err := trace.CheckReplayable(); err != nil {
		return nil, err
	}
	sysroot, err := trace.SysrootAt(r.Target.lastEvent())
	if err != nil {
		return nil, err
	}
	// Socket pairs rather than pipes, so that one loop makes all three.
	var ours, theirs [3]*os.File
	for i := range ours {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return nil, err
		}
		ours[i], theirs[i] = os.NewFile(uintptr(pair[0]), "replay"), os.NewFile(uintptr(pair[1]), "replay")
		r.own(ours[i])
		defer theirs[i].Close()
	}
	const streams, handover, errorsOfRR = 0, 1, 2
	rr := l.host.RR(trace.Counter, "replay", "-q", "-s", strconv.Itoa(rrPort), "-h", "127.0.0.1",
		"-f", strconv.Itoa(r.Target.Process.Pid), "-g", strconv.FormatInt(r.Target.Program().Event, 10), traces.MountPoint)
	r.process, err = l.box.Start(sandbox.Spec{
		Argv: append([]string{"sh", "-c", launchScript, "sh"}, rr...),
		// gdb would take any file of the right name in its working directory for the source.
		Dir: scriptsMountPoint, Env: []string{"WORKSPACE=" + l.workspace},
		Mounts: []sandbox.Mount{
			trace.Mount(), sysroot, {Host: l.scripts, Inside: scriptsMountPoint},
		},
		Stdin: theirs[streams], Stdout: theirs[streams], Stderr: theirs[errorsOfRR],
		Files: []*os.File{theirs[handover], theirs[errorsOfRR]},
	})
	if err != nil {
		return nil, err
	}
	r.stderr = follow(ours[errorsOfRR])
	r.gdb = mi.NewClient(ours[streams], ours[streams], r.nudge, 2*killAfter)
	return ours[handover], nil
}

// attach has gdb read symbols while rr replays to the target, and then joins the two.
func (r *Replay) attach(ctx context.Context, handover *os.File) error {
	toRR, fromGDB, err := receiveSockets(handover)
	if err != nil {
		return err
	}
	r.own(toRR)
	defer fromGDB.Close()
	if err := r.loadSymbols(ctx); err != nil {
		return err
	}
	conn, err := dial(toRR, r.stderr)
	if err != nil {
		return err
	}
	if r.rr, r.stop, err = rsp.Connect(conn, r.Target.Process.Pid); err != nil {
		return err
	}
	r.scheduled, r.rr.Unpatchable = true, unloadedCode(r.Target)
	here, err := r.Here()
	if err != nil {
		return err
	}
	r.start = here.Moment
	if err := r.Remember(); err != nil {
		return err
	}
	listener, err := net.FileListener(fromGDB)
	if err != nil {
		return err
	}
	r.own(listener)
	go r.serveGDB(listener)
	if _, err = r.send(ctx, "-target-select extended-remote /tmp/rr.sock"); err != nil {
		return err
	}
	r.seen = seen{current: true, adopted: true, event: here.Event, tid: here.Tid}
	err = r.resumeInPlace(ctx)
	r.loaderTraps = r.proxy.inserted
	return err
}

func (r *Replay) loadSymbols(ctx context.Context) error {
	for _, setting := range []string{
		"sysroot " + traces.SysrootMountPoint,
		"solib-search-path " + traces.SolibSearchPath,
		"debug-file-directory " + traces.DebugFileDirectory,
	} {
		if _, err := r.gdb.Do(ctx, "-gdb-set "+setting); err != nil {
			return err
		}
	}
	_, err := r.gdb.Do(ctx, "-file-exec-and-symbols", r.Target.Program().ExeFile)
	if refusal, ok := errors.AsType[*mi.Error](err); ok {
		return fault.New(fault.Unavailable, "gdb cannot load %s: %s", r.Target.Program().Exe, refusal.Message).
			Then("If the trace was recorded elsewhere, run `rr pack` on it there.")
	} else if err != nil {
		return err
	}
	return r.loadRealProgram(ctx)
}

// loadRealProgram gives gdb the symbols of a program that was run as `ld.so PROGRAM`. gdb takes
// the loader for the program, and so passes over the real one in the loader's list of libraries.
func (r *Replay) loadRealProgram(ctx context.Context) error {
	loaded, err := r.Target.Trace.LoadedBy(ctx, r.Target.Process, r.Target.Program())
	if loaded == nil {
		return err
	}
	arguments, err := json.Marshal(map[string]string{"file": loaded.File, "offset": view.Hex(loaded.Offset)})
	if err == nil {
		_, err = r.gdb.Do(ctx, "-rrscope sources.add_program", string(arguments))
	}
	return err
}
