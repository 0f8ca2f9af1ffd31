package rr

import (
	"bytes"
	"encoding/binary"
	"maps"

	"github.com/rrscope/rrscope/app/rsp"
)

// How glibc's lazy binder leaves for the function that it has looked up:
// add $0x18,%rsp; jmp *%r11.
var binderExit = []byte{0x48, 0x83, 0xc4, 0x18, 0x41, 0xff, 0xe3}

const (
	binderJumpSize = 3
	directCall     = 0xe8
	directCallSize = 5
)

// skipLazyBinding runs after a reverse step from an address. If that entered the lazy binder, it
// goes on to the call that led there. gdb would step back through the whole
// symbol lookup, which takes over a minute.
func (e *engine) skipLazyBinding(step rsp.Motion, from uint64) error {
	if stop := e.stop; stop.Silent || stop.Start || stop.Watch || stop.Signal != 0 {
		return nil
	}
	// Reading memory takes rr off its fast path for a run of reverse steps, so
	// first check that this step came from where r11 points.
	regs, err := e.Registers()
	if err != nil || regs[rsp.R11] != from {
		return err
	}
	code, err := e.Read(regs[rsp.RIP]+binderJumpSize-uint64(len(binderExit)), len(binderExit))
	if err != nil || !bytes.Equal(code, binderExit) {
		return err
	}
	call, err := e.directCallSite(regs[rsp.RSP])
	if err != nil || call == 0 {
		return err
	}
	traps := rsp.Traps{rsp.At(call): ""}
	maps.Copy(traps, step.Traps)
	if err := e.resume(rsp.Motion{Packet: "bc", Threads: e.client.ThreadID(e.stop.Tid), Traps: traps, Passing: step.Passing}, nil); err != nil {
		return err
	}
	if regs, err = e.Registers(); err == nil && regs[rsp.RIP] == call {
		e.stop.Packet = "T05thread:" + e.client.ThreadID(e.stop.Tid) + ";" // to gdb, one step
	}
	return err
}

// directCallSite returns the call that pushed the return address at sp, or 0 if it is not a direct one.
func (e *engine) directCallSite(sp uint64) (uint64, error) {
	slot, err := e.Read(sp, 8)
	if err != nil || len(slot) < 8 {
		return 0, err
	}
	call := binary.LittleEndian.Uint64(slot) - directCallSize
	opcode, err := e.Read(call, 1)
	if err != nil || !bytes.Equal(opcode, []byte{directCall}) {
		return 0, err
	}
	return call, nil
}
