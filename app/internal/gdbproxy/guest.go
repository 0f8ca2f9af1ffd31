package gdbproxy

import (
	"encoding/hex"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rrscope/rrscope/app/internal/rr"
)

const pretended = "Another thread stopped during this step, so the place above is not real. `continue` shows where it stopped.\n"

// Guest serves a gdb that a person drives. Nobody announces its commands, so it goes by the packets alone.
// It needs an rr of its own, since it may stay in a function call for as long as the person likes.
type Guest struct {
	Motions int // how often gdb has resumed

	proxy *Proxy
	// describe answers `monitor moment`.
	describe func(rr.Position) string
	calling  bool // gdb has set registers since it saved siginfo, so it is not merely showing that

	mu          sync.Mutex
	interrupted bool

	call atomic.Int64 // rises when a function call starts or stops running, so it is odd during one
}

// NewGuest starts where the cursor is.
func NewGuest(target rr.Target, cursor *rr.Cursor, describe func(rr.Position) string) (*Guest, error) {
	g := &Guest{proxy: New(target, cursor), describe: describe}
	// Unable to tell a step by line from one by instruction, it spares both the lazy binder.
	here, err := cursor.Here()
	g.proxy.BeginMotion(here, true)
	return g, err
}

// Interrupt is Ctrl-C. rr ignores that in a function call, and stuck reports whether one that was running still is.
// Both may be called from anywhere.
func (g *Guest) Interrupt() (stuck func() bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.interrupted = true
	g.proxy.cursor.Halt()
	call := g.call.Load()
	return func() bool { return call%2 == 1 && g.call.Load() == call }
}

// takeInterrupt lets motions go on, and reports whether they had been held up.
func (g *Guest) takeInterrupt() (interrupted bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	interrupted, g.interrupted = g.interrupted, false
	g.proxy.cursor.Proceed()
	return interrupted
}

// Answer returns the packets that reply to one. The error is io.EOF once gdb has detached, and otherwise means that rr is lost.
func (g *Guest) Answer(packet string) ([]string, error) {
	switch {
	case strings.HasPrefix(packet, "D"):
		return []string{"OK"}, io.EOF
	case isResumption(packet):
		return g.resume(packet)
	case strings.HasPrefix(packet, "qRcmd,"):
		command, _ := hex.DecodeString(packet[len("qRcmd,"):]) // what is left of it gets the help
		said, err := g.monitor(strings.TrimSpace(string(command)))
		return append(printed(said), "OK"), err
	case strings.HasPrefix(packet, "qRRCmd"):
		return []string{""}, nil // rr's checkpoints are the engine's
	case strings.HasPrefix(packet, "qXfer:siginfo:read") && g.proxy.inCalls <= 0:
		g.proxy.inCalls, g.calling = 0, false
	case strings.HasPrefix(packet, "P") || strings.HasPrefix(packet, "G"):
		g.calling = true
	}
	reply, err := g.proxy.Answer(packet)
	return []string{reply}, err
}

// printed returns the packet that shows a text on gdb's console, if there is any text.
func printed(text string) []string {
	if text == "" {
		return nil
	}
	return []string{"O" + hex.EncodeToString([]byte(text))}
}

func (g *Guest) inCall() bool { return g.calling && g.proxy.inCalls > 0 }

// endCalls drops the throwaway copy, unless gdb has stopped in a function that it called there.
func (g *Guest) endCalls() error {
	if g.inCall() {
		return nil
	}
	return g.proxy.EndCalls()
}

func (g *Guest) resume(packet string) ([]string, error) {
	p, forward := g.proxy, packet[0] == 'v'
	if err := g.endCalls(); err != nil {
		return nil, err
	} else if g.inCall() {
		g.call.Add(1)
		defer g.call.Add(1)
		reply, err := p.Answer(packet)
		return g.explain(reply, false), err
	} else if forward && p.cursor.AtExec() {
		return g.explain(p.silentStop(), true), nil
	}
	if g.Motions++; forward {
		p.origin = nil
	}
	reply, err := p.Answer(packet)
	if stop := p.cursor.Stop(); err == nil && (stop.Signal != 0 || stop.Silent) {
		// Going backwards from here must pass the signal that has just come, and AtExec needs to know the place.
		var here rr.Position
		here, err = p.cursor.Here()
		p.origin = &here
	}
	return g.explain(reply, forward && (p.cursor.Stop().End || p.cursor.AtExec())), err
}

// explain gives a reason to a stop that has none, which only an owner could have looked up.
func (g *Guest) explain(stop string, atEnd bool) []string {
	thread, silent := strings.CutPrefix(stop, "T00")
	if !silent || strings.Contains(stop, "replaylog") {
		return []string{stop}
	}
	interrupted, target := g.takeInterrupt(), g.proxy.target
	switch next, execs := target.Next(); {
	case atEnd && execs && !g.proxy.cursor.Stop().End:
		return append(printed("The process becomes "+next.Program().Name()+" here. To go on, start again at a moment in that program.\n"), stop+"replaylog:end;")
	case atEnd:
		return append(printed("End of the process: it "+target.Process.Ending()+".\n"), stop+"replaylog:end;")
	case interrupted:
		return []string{"T02" + thread}
	}
	return []string{stop}
}

func (g *Guest) monitor(command string) (string, error) {
	switch command {
	case "moment":
		if g.inCall() {
			return "A call that gdb has made is no moment of the recording.\n", nil
		} else if err := g.endCalls(); err != nil {
			return "", err
		}
		here, err := g.proxy.cursor.Here()
		return g.describe(here) + "\n", err
	case "settle": // gdb's script sends this whenever a command is over
		g.takeInterrupt() // it came too late
		if g.proxy.held.stepper != 0 {
			return pretended, nil
		}
		g.proxy.Stopped()
		return "", g.endCalls()
	}
	return "`monitor moment` prints this moment and its link.\n", nil
}
