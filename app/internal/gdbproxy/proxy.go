// Package gdbproxy answers a gdb's remote protocol from a cursor of an rr.
package gdbproxy

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/rrscope/rrscope/app/internal/rr"
	"github.com/rrscope/rrscope/app/rsp"
)

// Proxy is what one gdb has asked of its target. Requests are kept here and applied when gdb
// resumes, so that driving the cursor in between disturbs nothing. It is not safe for concurrent use.
type Proxy struct {
	target rr.Target
	cursor *rr.Cursor

	traps    rsp.Traps
	inserted rsp.Traps // the traps at the latest resumption in place
	passing  string
	thread   int    // for reads
	threads  string // for reverse resumptions
	syscalls syscallCatch

	held      heldStop
	inCalls   int          // how many function calls gdb has under way
	caller    int          // the thread that makes the latest
	absorbing bool         // answer a resumption with a stop, without moving
	byLine    bool         // gdb steps over source lines, not instructions
	origin    *rr.Position // where the command began
	refused   bool         // rr had no room for a watchpoint
}

// New returns a proxy for a gdb that has not connected yet.
func New(target rr.Target, cursor *rr.Cursor) *Proxy { return &Proxy{target: target, cursor: cursor} }

// Answer returns the reply to a packet. An error means that rr is lost.
func (p *Proxy) Answer(packet string) (string, error) {
	name, argument, _ := strings.Cut(packet, ":")
	switch {
	case packet == "":
		return "", nil
	case packet[0] == 'Z' || packet[0] == 'z':
		return p.answerTrap(packet)
	case isResumption(packet):
		return p.answerResume(packet)
	case strings.HasPrefix(packet, "Hg"):
		p.thread = max(0, rsp.ParseThread(packet[2:]))
	case strings.HasPrefix(packet, "Hc"):
		p.threads = packet[2:]
	case name == "QPassSignals":
		// rr's SIGKILL at the end of a process must never be passed over.
		p.passing = strings.ReplaceAll(";"+argument, ";9;", ";")[1:]
	case name == "QCatchSyscalls":
		return "OK", p.syscalls.set(p.target, argument)
	case strings.HasPrefix(packet, "vFile:open:") && !isASCII(packet[len("vFile:open:"):]):
		return "F-1,2", nil // no such file: rr exits on a name that is not ASCII
	case name == "qrrscope.decode":
		return p.decode(argument)
	case packet == "?":
		return p.silentStop(), nil
	case strings.HasPrefix(packet, "vRun") || strings.HasPrefix(packet, "vKill") || strings.ContainsAny(packet[:1], "DkRcCsS"):
		return "E.rrscope moves and ends the replay itself", nil
	default:
		return p.forward(packet)
	}
	return "OK", nil
}

func isResumption(packet string) bool {
	return strings.HasPrefix(packet, "vCont;") || packet == "bc" || packet == "bs"
}

// ListsThreads reports whether a packet begins to ask for the threads.
func ListsThreads(packet string) bool {
	return packet == "qfThreadInfo" || strings.HasPrefix(packet, "qXfer:threads:read::0,")
}

// decode lends softticks' decoder to gdb's scripts. They give an address and the code there, in hex.
func (p *Proxy) decode(argument string) (string, error) {
	var address uint64
	var code []byte
	if _, err := fmt.Sscanf(argument, "%x,%x", &address, &code); err != nil {
		return "E01", nil
	}
	described, err := p.cursor.Decode(address, code)
	return hex.EncodeToString(described), err
}

// isASCII checks the name, in hex, that a packet's arguments start with.
func isASCII(arguments string) bool {
	encoded, _, _ := strings.Cut(arguments, ",")
	name, _ := hex.DecodeString(encoded)
	return !slices.ContainsFunc(name, func(b byte) bool { return b > unicode.MaxASCII })
}

func (p *Proxy) forward(packet string) (string, error) {
	tid := cmp.Or(p.thread, p.cursor.Stop().Tid)
	if p.held.stepper != 0 {
		if tid = p.cursor.Stop().Tid; packet == "g" {
			return p.pretendStepped()
		}
	}
	if known, ok := p.knownStack(packet); ok {
		return hex.EncodeToString(known), nil
	}
	reply, err := p.cursor.Pass(tid, packet)
	switch {
	case strings.HasPrefix(packet, "qSupported"):
		return reply + ";QCatchSyscalls+", err
	case strings.HasPrefix(packet, "qXfer:siginfo:read"):
		p.inCalls, p.caller = p.inCalls+1, tid
	case strings.HasPrefix(packet, "qXfer:siginfo:write"):
		p.inCalls--
	case strings.HasPrefix(packet, "qRRCmd"):
		p.inCalls = 0
	}
	return reply, err
}

// knownStack answers a read of the stack that the moment's digest has fetched already.
func (p *Proxy) knownStack(packet string) ([]byte, bool) {
	var address uint64
	var size int
	if packet[0] != 'm' {
		return nil, false
	}
	if _, err := fmt.Sscanf(packet, "m%x,%x", &address, &size); err != nil {
		return nil, false
	}
	return p.cursor.KnownStack(address, size)
}

func (p *Proxy) answerTrap(packet string) (string, error) {
	trap, conditions, err := rsp.ParseTrap(packet)
	if err != nil {
		return "E01", nil
	}
	if packet[0] == 'z' {
		delete(p.traps, trap)
		return "OK", nil
	}
	if trap.Kind != rsp.Breakpoint {
		if fits, err := p.cursor.FitsBeside(trap, conditions, p.traps); !fits {
			p.refused = true
			return "E01", err
		}
	}
	if p.traps == nil {
		p.traps = rsp.Traps{}
	}
	p.traps[trap] = conditions
	return "OK", nil
}

// silentStop makes gdb stop and look again, without counting a hit or running a command.
func (p *Proxy) silentStop() string {
	p.thread = p.cursor.Stop().Tid
	return "T00thread:" + p.cursor.ThreadID(p.cursor.Stop().Tid) + ";"
}

func (p *Proxy) answerResume(packet string) (string, error) {
	motion := rsp.Motion{Packet: packet, Traps: p.traps, Passing: p.passing}
	if p.absorbing {
		p.inserted = maps.Clone(p.traps)
		return p.deliver(p.silentStop(), packet), nil
	}
	if p.held.stepper != 0 {
		return p.deliver(p.held.packet, packet), nil
	}
	if p.inCalls > 0 && packet[0] == 'v' {
		motion.Packet = p.inCaller(packet)
		stop, err := p.cursor.ResumeCall(motion)
		p.thread = cmp.Or(stop.Tid, p.caller)
		return cmp.Or(stop.Packet, "T00thread:"+p.cursor.ThreadID(p.caller)+";"), err
	}
	if packet == "bc" {
		motion.Threads = p.threads
	}
	if len(p.syscalls.sites) > 0 {
		motion.Traps = maps.Clone(p.syscalls.sites)
		maps.Copy(motion.Traps, p.traps)
	}
	reply, err := p.resumeForGDB(motion)
	if p.cursor.Stop().End || p.cursor.Stop().Silent {
		reply = p.silentStop()
	}
	return p.deliver(reply, packet), err
}

// inCaller narrows a resumption to the thread that makes a call. Given a choice, rr runs the one that it ran last.
func (p *Proxy) inCaller(packet string) string {
	first, _, _ := strings.Cut(strings.TrimPrefix(packet, "vCont;"), ";")
	action, _, _ := strings.Cut(first, ":")
	return "vCont;" + action + ":" + p.cursor.ThreadID(p.caller)
}

func (p *Proxy) resumeForGDB(motion rsp.Motion) (string, error) {
	if len(p.syscalls.sites) > 0 {
		return p.resumeCatching(motion)
	}
	err := p.cursor.Resume(motion, p.origin, p.byLine)
	return p.cursor.Stop().Packet, err
}
