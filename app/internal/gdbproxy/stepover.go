package gdbproxy

import (
	"encoding/binary"
	"encoding/hex"
	"strings"

	"github.com/rrscope/rrscope/app/rsp"
)

// To get a thread off a breakpoint, gdb steps it alone, and aborts if another
// thread stops instead. But rr runs whichever thread ran in the recording. So
// gdb is told that its step is done, and gets the real stop when it next resumes.

// heldStop is a stop that gdb has not been told of yet.
type heldStop struct {
	packet  string
	stepper int // the thread that gdb believes has stepped
}

// soloThread returns the one thread that a resumption is for, or 0 if it is for all.
func (p *Proxy) soloThread(packet string) int {
	threads := p.threads
	if actions, forward := strings.CutPrefix(packet, "vCont;"); forward {
		_, threads, _ = strings.Cut(actions, ":")
		if strings.Contains(actions, ";") {
			return 0
		}
	}
	return max(0, rsp.ParseThread(threads))
}

// deliver returns the stop to tell gdb of, in answer to a resumption.
func (p *Proxy) deliver(stop, resumption string) string {
	solo := p.soloThread(resumption)
	if solo == 0 || p.cursor.Stop().Start || (solo == p.cursor.Stop().Tid && !p.absorbing) {
		p.held, p.thread = heldStop{}, p.cursor.Stop().Tid
		return stop
	}
	p.held, p.thread = heldStop{stop, solo}, solo
	return "T05thread:" + p.cursor.ThreadID(solo) + ";"
}

// pretendStepped returns the stepper's registers with a program counter that is at no breakpoint.
func (p *Proxy) pretendStepped() (string, error) {
	packet, err := p.cursor.Pass(p.held.stepper, "g")
	if err != nil {
		return "", err
	}
	if strings.HasPrefix(packet, "E") { // it does not exist at the place that was jumped to
		if packet, err = p.cursor.Pass(p.cursor.Stop().Tid, "g"); err != nil {
			return "", err
		}
	}
	regs, err := rsp.ParseRegisters(packet)
	if err != nil {
		return "", err
	}
	pc := regs[rsp.RIP] + 1
	for _, taken := p.traps[rsp.At(pc)]; taken; _, taken = p.traps[rsp.At(pc)] {
		pc++
	}
	const at = int(rsp.RIP) * 16
	return packet[:at] + hex.EncodeToString(binary.LittleEndian.AppendUint64(nil, pc)) + packet[at+16:], nil
}
