package replay

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/safely"
	"github.com/rrscope/rrscope/app/rsp"
)

// proxy is what gdb has asked of its target. Requests are kept here and applied
// when gdb resumes, so that driving rr in between disturbs nothing.
type proxy struct {
	traps    rsp.Traps
	inserted rsp.Traps // the traps at the latest resumption in place
	passing  string
	thread   int    // for reads
	threads  string // for reverse resumptions
	syscalls syscallCatch

	held      heldStop
	inCalls   int       // how many function calls gdb has under way
	absorbing bool      // answer a resumption with a stop, without moving
	byLine    bool      // gdb steps over source lines, not instructions
	origin    *Position // where the command began
	refused   bool      // rr had no room for a watchpoint

	calls atomic.Int64 // rises when a gdb command starts or ends, so it is odd during one
}

// serveGDB answers gdb's packets until either side is gone.
func (r *Replay) serveGDB(listener net.Listener) {
	defer fault.Recover(nil)
	defer r.Close()
	socket, err := accept(listener)
	if err != nil {
		return
	}
	r.own(socket)
	conn, acknowledging := rsp.NewConn(socket), true
	for {
		packet, err := conn.Read()
		if err != nil {
			return
		}
		if packet == rsp.Break {
			continue // it came too late: interrupts go straight to rr
		}
		if acknowledging && conn.WriteRaw("+") != nil {
			return
		}
		acknowledging = acknowledging && packet != "QStartNoAckMode"
		select {
		case <-r.gdbTurn:
		case <-r.closed:
			return
		}
		var reply string
		err = safely.Do(func() (err error) { // send waits for the turn, even after a panic
			reply, err = r.answer(packet)
			return err
		})
		r.gdbTurn <- struct{}{}
		if err != nil || conn.Write(reply) != nil {
			return
		}
	}
}

func (r *Replay) answer(packet string) (string, error) {
	p := &r.proxy
	name, argument, _ := strings.Cut(packet, ":")
	switch {
	case packet == "":
		return "", nil
	case packet[0] == 'Z' || packet[0] == 'z':
		return r.answerTrap(packet)
	case strings.HasPrefix(packet, "vCont;") || packet == "bc" || packet == "bs":
		return r.answerResume(packet)
	case strings.HasPrefix(packet, "Hg"):
		p.thread = max(0, rsp.ParseThread(packet[2:]))
	case strings.HasPrefix(packet, "Hc"):
		p.threads = packet[2:]
	case name == "QPassSignals":
		// rr's SIGKILL at the end of a process must never be passed over.
		p.passing = strings.ReplaceAll(";"+argument, ";9;", ";")[1:]
	case name == "QCatchSyscalls":
		return "OK", p.syscalls.set(r.Target, argument)
	case strings.HasPrefix(packet, "vFile:open:") && !isASCII(packet[len("vFile:open:"):]):
		return "F-1,2", nil // no such file: rr exits on a name that is not ASCII
	case packet == "?":
		return r.silentStop(), nil
	case strings.HasPrefix(packet, "vRun") || strings.HasPrefix(packet, "vKill") || strings.ContainsAny(packet[:1], "DkRcCsS"):
		return "E.rrscope moves and ends the replay itself", nil
	default:
		return r.forward(packet)
	}
	return "OK", nil
}

// isASCII checks the name, in hex, that a packet's arguments start with.
func isASCII(arguments string) bool {
	encoded, _, _ := strings.Cut(arguments, ",")
	name, _ := hex.DecodeString(encoded)
	return !slices.ContainsFunc(name, func(b byte) bool { return b > unicode.MaxASCII })
}

func (r *Replay) forward(packet string) (string, error) {
	tid := cmp.Or(r.proxy.thread, r.Stop().Tid)
	if r.proxy.held.stepper != 0 {
		if tid = r.Stop().Tid; packet == "g" {
			return r.pretendStepped()
		}
	}
	if known, ok := r.knownStack(packet); ok {
		return hex.EncodeToString(known), nil
	}
	reply, err := r.Pass(tid, packet)
	switch {
	case strings.HasPrefix(packet, "qSupported"):
		return reply + ";QCatchSyscalls+", err
	case strings.HasPrefix(packet, "qXfer:siginfo:read"):
		r.proxy.inCalls++
	case strings.HasPrefix(packet, "qXfer:siginfo:write"):
		r.proxy.inCalls--
	case strings.HasPrefix(packet, "qRRCmd"):
		r.proxy.inCalls = 0
	}
	return reply, err
}

// knownStack answers a read of the stack that the moment's digest has fetched already.
func (r *Replay) knownStack(packet string) ([]byte, bool) {
	var address uint64
	var size int
	if packet[0] != 'm' {
		return nil, false
	}
	if _, err := fmt.Sscanf(packet, "m%x,%x", &address, &size); err != nil {
		return nil, false
	}
	return r.KnownStack(address, size)
}

func (r *Replay) answerTrap(packet string) (string, error) {
	p := &r.proxy
	trap, conditions, err := rsp.ParseTrap(packet)
	if err != nil {
		return "E01", nil
	}
	if packet[0] == 'z' {
		delete(p.traps, trap)
		return "OK", nil
	}
	if trap.Kind != rsp.Breakpoint {
		if fits, err := r.FitsBeside(trap, conditions, p.traps); !fits {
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
func (r *Replay) silentStop() string {
	r.proxy.thread = r.Stop().Tid
	return "T00thread:" + r.ThreadID(r.Stop().Tid) + ";"
}

func (r *Replay) answerResume(packet string) (string, error) {
	p := &r.proxy
	motion := rsp.Motion{Packet: packet, Traps: p.traps, Passing: p.passing}
	if p.absorbing {
		p.inserted = maps.Clone(p.traps)
		return r.deliver(r.silentStop(), packet), nil
	}
	if p.held.stepper != 0 {
		return r.deliver(p.held.packet, packet), nil
	}
	if p.inCalls > 0 && packet[0] == 'v' {
		stop, err := r.ResumeCall(motion)
		p.thread = cmp.Or(stop.Tid, p.thread)
		return cmp.Or(stop.Packet, r.silentStop()), err
	}
	if packet == "bc" {
		motion.Threads = p.threads
	}
	if len(p.syscalls.sites) > 0 {
		motion.Traps = maps.Clone(p.syscalls.sites)
		maps.Copy(motion.Traps, p.traps)
	}
	reply, err := r.resumeForGDB(motion)
	if r.Stop().End || r.Stop().Silent {
		reply = r.silentStop()
	}
	return r.deliver(reply, packet), err
}

func (r *Replay) resumeForGDB(motion rsp.Motion) (string, error) {
	if len(r.proxy.syscalls.sites) > 0 {
		return r.resumeCatching(motion)
	}
	err := r.Resume(motion, r.proxy.origin, r.proxy.byLine)
	return r.Stop().Packet, err
}
