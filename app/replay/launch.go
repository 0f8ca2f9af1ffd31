package replay

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/internal/gdb"
	"github.com/rrscope/rrscope/app/internal/gdbproxy"
	"github.com/rrscope/rrscope/app/internal/rr"
	"github.com/rrscope/rrscope/app/sandbox"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/mi"
)

const (
	scriptsMountPoint = "/run/rrscope/gdb"
	// A large program's symbols, or a process late in a long trace, take minutes.
	launchTimeout = time.Hour
)

var gdbCommand = []string{
	"gdb", "-nx", "-q", "--interpreter=mi4", "-iex", "set auto-load off", "-iex", "set debuginfod enabled off",
	"-iex", "maintenance set target-async off", "-iex", "source " + scriptsMountPoint + "/start.py",
}

// Launcher starts replays.
type Launcher struct {
	box       *sandbox.Sandbox
	engines   *rr.Engines
	scripts   string
	workspace string
	compiled  sync.Once
}

// NewLauncher unpacks gdb's scripts under the data directory.
func NewLauncher(cfg config.Config, box *sandbox.Sandbox, h *host.Host) (*Launcher, error) {
	l := &Launcher{box: box, engines: rr.NewEngines(cfg, box, h), scripts: filepath.Join(cfg.Data, "gdb"), workspace: cfg.Workspace}
	return l, gdb.Unpack(l.scripts)
}

// Launch starts a replay, stopped where the target begins.
func (l *Launcher) Launch(ctx context.Context, target Target) (*Replay, error) {
	r := &Replay{Target: target, gdbTurn: make(chan struct{}, 1), closed: make(chan struct{})}
	r.Scripts = r.runScript
	opening, err := l.engines.Open(target)
	if err != nil {
		return nil, err
	}
	r.own(closerFunc(opening.Abandon))
	l.compiled.Do(func() { l.compileScripts(context.WithoutCancel(ctx)) })
	handover, err := l.spawn(r)
	if err != nil {
		r.Close()
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, launchTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, r.Close)()
	if err = r.attach(ctx, opening, handover); err == nil {
		return r, nil
	}
	r.Close()
	if _, explained := errors.AsType[*fault.Error](err); explained && ctx.Err() == nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, fault.New(fault.Conflict, "The replay was interrupted before it had started.")
	}
	return nil, r.death(ctx, err)
}

// compileScripts spares each gdb a tenth of a second. No gdb may write there, since it runs the caller's code.
func (l *Launcher) compileScripts(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	_ = l.box.Run(ctx, sandbox.Spec{ // if it fails, gdb compiles them itself
		Argv: []string{"python3", "-I", "-S", "-m", "compileall", "-q", scriptsMountPoint}, Dir: "/tmp",
		Mounts: []sandbox.Mount{{Host: l.scripts, Inside: scriptsMountPoint, Writable: true}},
	})
}

type closerFunc func()

func (f closerFunc) Close() error {
	f()
	return nil
}

// spawn starts gdb's sandbox, and returns the socket over which gdb hands out another.
func (l *Launcher) spawn(r *Replay) (*os.File, error) {
	trace := r.Target.Trace
	sysroot, err := trace.SysrootAt(r.Target.LastEvent())
	if err != nil {
		return nil, err
	}
	// Socket pairs rather than pipes, so that one loop makes both.
	var ours, theirs [2]*os.File
	for i := range ours {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return nil, err
		}
		ours[i], theirs[i] = os.NewFile(uintptr(pair[0]), "replay"), os.NewFile(uintptr(pair[1]), "replay")
		r.own(ours[i])
		defer theirs[i].Close()
	}
	const streams, handover = 0, 1
	r.process, err = l.box.Start(sandbox.Spec{
		Argv: gdbCommand,
		// gdb would take any file of the right name in its working directory for the source.
		Dir: scriptsMountPoint, Env: []string{"WORKSPACE=" + l.workspace},
		Mounts: []sandbox.Mount{
			trace.Mount(), sysroot, {Host: l.scripts, Inside: scriptsMountPoint},
		},
		Stdin: theirs[streams], Stdout: theirs[streams], Files: []*os.File{theirs[handover]},
	})
	if err != nil {
		return nil, err
	}
	r.client = mi.NewClient(ours[streams], ours[streams], r.nudge, 2*killAfter)
	return ours[handover], nil
}

// attach has gdb read symbols while rr replays to the target, and then joins the two.
func (r *Replay) attach(ctx context.Context, opening *rr.Opening, handover *os.File) error {
	fromGDB, err := receiveSocket(handover)
	if err != nil {
		return err
	}
	defer fromGDB.Close()
	if err := r.loadSymbols(ctx); err != nil {
		return err
	}
	if r.Cursor, err = opening.Wait(ctx); err != nil {
		return err
	}
	here, err := r.Here()
	if err != nil {
		return err
	}
	listener, err := net.FileListener(fromGDB)
	if err != nil {
		return err
	}
	r.own(listener)
	r.proxy = gdbproxy.New(r.Target, r.Cursor)
	go r.serveGDB(listener)
	if _, err = r.send(ctx, "-target-select extended-remote /tmp/rr.sock"); err != nil {
		return err
	}
	r.seen = seen{current: true, adopted: true, event: here.Event, tid: here.Tid, moves: r.Moves()}
	if err := r.resumeInPlace(ctx); err != nil {
		return err
	}
	r.loaderTraps = r.proxy.Inserted()
	return r.SetLoaderTraps(r.loaderTraps)
}

func (r *Replay) loadSymbols(ctx context.Context) error {
	for _, setting := range []string{
		"sysroot " + traces.SysrootMountPoint,
		"solib-search-path " + traces.SolibSearchPath,
		"debug-file-directory " + traces.DebugFileDirectory,
	} {
		if _, err := r.client.Do(ctx, "-gdb-set "+setting); err != nil {
			return err
		}
	}
	_, err := r.client.Do(ctx, "-file-exec-and-symbols", r.Target.Program().ExeFile)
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
		_, err = r.client.Do(ctx, "-rrscope sources.add_program", string(arguments))
	}
	return err
}
