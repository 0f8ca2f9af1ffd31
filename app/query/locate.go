package query

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
)

// This file moves a replay to the moment that best shows each kind of failure.

const (
	nullPage = 4096
	// A fault this close to the stack pointer is the stack running out.
	stackReach    = 1 << 16
	siKernel      = 0x80 // the si_code of a fault that has no address
	segvProtected = 2    // and of one on memory that is mapped
	// handlerDepth is how far up the stack a signal handler is looked for.
	handlerDepth = 64
)

func standpointOf(target replay.Target, state session.State) (standpoint, error) {
	at, err := moment.Parse(state.Stop.Moment)
	return standpoint{trace: target.Trace, target: target, at: at, selection: state.Selection}, err
}

func (e *examiner) goToFailure() error {
	f := e.failure
	switch {
	case e.Kind == "none":
		return e.goToMain()
	case e.Kind == "hang":
		return e.goToHang()
	case e.Kind == "exit":
		return e.goToExit()
	case e.Kind == "panic" || e.Kind == "sanitizer":
		return e.goToReport()
	case f.process.Fatal == nil: // SIGKILL
		_, err := e.SeekEvent(f.process.End - 1)
		return err
	}
	if err := e.goToSignal(f.process.Fatal); err != nil {
		return err
	}
	frames, err := e.ToUser(e.ctx)
	if err != nil {
		return err
	}
	if e.Kind == "exception" && !inside(frames, "__cxa_throw") { // it was rethrown, or met noexcept
		return e.goToThrow()
	}
	if fatal := f.process.Fatal; fatal.SenderPid != 0 || fatal.Code <= 0 {
		return e.preferHandledFault()
	}
	return e.noteFault(f.process.Fatal)
}

func (e *examiner) goToSignal(signal *traces.Signal) error {
	e.Signal = new(session.SignalOf(signal.Number))
	here, err := e.SeekEvent(signal.Event)
	if err == nil && here.Tid != signal.Tid && here.Event == signal.Event {
		_, err = e.Focus(signal.Tid)
	}
	return err
}

// preferHandledFault goes to the fault whose handler ended the process, if that is what happened.
func (e *examiner) preferHandledFault() error {
	stack, _, err := e.probe.Stack(e.ctx, 0, handlerDepth, false)
	if err != nil {
		return err
	}
	inHandler := slices.ContainsFunc(stack, func(f replay.Frame) bool { return f.Signal })
	if !inHandler && e.Kind != "signal" {
		return nil
	}
	fault, err := lastFault(e.ctx, e.Target.Trace, e.failure.process)
	if err != nil || fault == nil || fault.Tid != e.Stop().Tid || (!inHandler && fault.Number != e.failure.process.Fatal.Number) {
		return err
	}
	e.Kind = "signal"
	return e.goToFault(fault)
}

func (e *examiner) goToFault(fault *traces.Signal) error {
	if err := e.goToSignal(fault); err != nil {
		return err
	}
	return e.noteFault(fault)
}

// noteFault records the address. After a jump to nowhere there is no stack to read, so it steps back to the jump.
func (e *examiner) noteFault(fault *traces.Signal) error {
	e.fault = fault
	here, err := e.Here()
	if err != nil {
		return err
	}
	address := fault.Address
	if fault.Code == siKernel {
		if address, err = e.addressUsed(); err != nil {
			return err
		}
		e.fault = &traces.Signal{Number: fault.Number, Code: fault.Code, Address: address}
	}
	e.FaultAddress = view.Hex(address)
	for jumped := address == here.PC && fault.Number == int(syscall.SIGSEGV); jumped && err == nil; {
		var regs rsp.Registers
		if _, err = e.Step(replay.Backward, nil); err == nil {
			regs, err = e.Registers()
		}
		jumped = regs[rsp.RIP] == address && !e.Stop().Start
	}
	return err
}

// addressUsed works out the address that the kernel does not report: one that is not even canonical.
func (e *examiner) addressUsed() (uint64, error) {
	in, machine, err := e.current()
	if err != nil {
		return 0, err
	}
	if culprit, ok := suspect(in, machine); ok {
		return e.valueAt(culprit.location, machine)
	}
	return 0, nil
}

func (e *examiner) faultDetail() string {
	regs, err := e.Registers()
	switch {
	case e.fault == nil && e.failure.process.Fatal != nil && e.failure.process.Fatal.SenderPid != 0:
		return fmt.Sprintf(", sent by process %d,", e.failure.process.Fatal.SenderPid)
	case e.fault == nil || err != nil:
		return ""
	case e.fault.Number == int(syscall.SIGFPE):
		return " on a division by zero or an overflowing one"
	case e.fault.Number != int(syscall.SIGSEGV) && e.fault.Number != int(syscall.SIGBUS):
		return ""
	case e.overflowed(regs):
		return " when its stack overflowed"
	}
	in, err := e.instruction(regs[rsp.RIP])
	switch {
	case err == nil && in.Mnemonic == "ret":
		return " on returning to " + e.FaultAddress + ", an overwritten return address,"
	case e.fault.Code == segvProtected && e.fault.Number == int(syscall.SIGSEGV):
		return " on the protected or read-only address " + e.FaultAddress
	case e.fault.Address < nullPage:
		return " through a null pointer (address " + e.FaultAddress + ")"
	}
	return " on the invalid address " + e.FaultAddress
}

func (e *examiner) overflowed(regs rsp.Registers) bool {
	return e.fault != nil && e.fault.Code != siKernel && isNear(e.fault.Address, regs[rsp.RSP])
}

// goToReport goes to where a panic or a sanitizer's report began.
func (e *examiner) goToReport() error {
	f := e.failure
	isGo := e.Kind == "panic" && !strings.HasPrefix(f.message, "thread '")
	if strings.Contains(f.message, "SEGV") || strings.Contains(f.message, "stack-overflow") || (isGo && strings.Contains(f.message, "invalid memory address")) {
		if fault, err := lastFault(e.ctx, e.Target.Trace, f.process); err != nil {
			return err
		} else if fault != nil {
			return e.goToFault(fault)
		}
	}
	if err := e.Seek(f.at); err != nil || !isGo {
		return err
	}
	if strings.Contains(f.message, "all goroutines are asleep") {
		return e.goToParked()
	}
	// Go prints from a stack of its own, on which the goroutine's frames cannot be seen.
	_, err := e.backToCall("runtime.gopanic", "runtime.fatal", "runtime.throw")
	return err
}

// goToExit goes to the user's call of exit, else to their last complaint, else to main's return.
func (e *examiner) goToExit() error {
	if _, err := e.SeekEvent(e.failure.process.End); err != nil {
		return err
	}
	if err := e.preferHandledFault(); err != nil || e.fault != nil {
		return err
	}
	if frames, err := e.toOwnCode(); err != nil || len(frames) > 1 || frames.User().User {
		return err
	}
	if complaint, err := moment.Parse(e.failure.lastError.Moment); err == nil && complaint.Event >= e.Target.Program().Event {
		return e.Seek(complaint)
	}
	return e.goToReturn()
}

// goToReturn goes back to the return statement that ended main.
func (e *examiner) goToReturn() error {
	found, err := e.Functions(e.ctx, "main")
	if err != nil || found["main"] == 0 {
		return err
	}
	code, err := e.FunctionCode(e.ctx, found["main"])
	returns := rsp.Traps{}
	for i, in := range code {
		if in.Mnemonic == "ret" && i > 0 {
			returns[rsp.At(code[i-1].Address)] = "" // while its frame still stands
		}
	}
	if err != nil {
		return err
	}
	if found, err := e.backOrStay(e.Stop().Tid, returns); err != nil || !found {
		return err
	}
	call, err := e.CallAt(e.ctx, 0, true)
	statements := rsp.Traps{}
	for address, line := range call.Lines {
		place := call.Place()
		if place.Line = view.Number(line); returnStatement.MatchString(e.sources.Site(place).Source) {
			statements[rsp.At(address)] = ""
		}
	}
	if err == nil {
		_, err = e.backOrStay(e.Stop().Tid, statements)
	}
	return err
}

var returnStatement = regexp.MustCompile(`\breturn\b`)

// goToMain goes to where the user's own code begins, if that is known, so that expressions can be evaluated.
func (e *examiner) goToMain() error {
	if err := e.Rewind(); err != nil {
		return err
	}
	name, err := e.MainName(e.ctx)
	if err != nil {
		return err
	}
	return e.WithBreakpoint(e.ctx, name, "", func(number int) error {
		sites, err := e.Sites(e.ctx, number)
		if err != nil || len(sites.Hits) == 0 {
			return err
		}
		if stop, err := e.Run(replay.Forward, sites.Hits); err != nil || stop.Breakpoint {
			return err
		}
		return e.Rewind()
	})
}
