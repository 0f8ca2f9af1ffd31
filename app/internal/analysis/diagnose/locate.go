package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/verdict"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
)

// This file moves a replay to the moment that best shows each kind of failure.

const (
	siKernel      = 0x80 // the si_code of a fault that has no address
	segvProtected = 2    // and of one on memory that is mapped
	// handlerDepth is how far up the stack a signal handler is looked for.
	handlerDepth = 64
)

func standpointOf(target replay.Target, state session.State) (analysis.Standpoint, error) {
	at, err := moment.Parse(state.Stop.Moment)
	return analysis.Standpoint{Trace: target.Trace, Target: target, At: at, Selection: state.Selection}, err
}

func (e *examiner) goToFailure() error {
	f := e.failure
	switch {
	case f.Kind == verdict.None:
		return e.goToMain()
	case f.Kind == verdict.Hang:
		return e.goToHang()
	case f.Kind == verdict.Exit:
		return e.goToExit()
	case f.Kind == verdict.FailedTest:
		return e.goToTest()
	case f.Kind == verdict.Panic || f.Kind == verdict.Sanitizer || f.Report.Runtime == verdict.Go:
		return e.goToReport()
	case f.process().Fatal == nil: // SIGKILL
		_, err := e.SeekEvent(f.process().End - 1)
		return err
	}
	if err := e.goToSignal(f.process().Fatal); err != nil {
		return err
	}
	if err := e.readAbortMessage(); err != nil {
		return err
	}
	frames, err := e.ToUser(e.Ctx)
	if err != nil {
		return err
	}
	if e.Kind == "exception" && !analysis.Inside(frames, "__cxa_throw") { // it was rethrown, or met noexcept
		return e.goToThrow()
	}
	if f.process().Fatal.Number == int(syscall.SIGABRT) && !frames.User().User {
		if found, err := e.backToAbort(); found || err != nil {
			return err
		}
	}
	if fatal := f.process().Fatal; fatal.SenderPid != 0 || fatal.Code <= 0 {
		return e.preferHandledFault()
	}
	return e.noteFault(f.process().Fatal)
}

// backToAbort serves a C library with no unwind tables, such as musl: only at a function's entry can its caller be seen.
func (e *examiner) backToAbort() (found bool, err error) {
	from, err := e.Here()
	if err != nil {
		return false, err
	}
	for _, function := range []string{"abort", "__assert_fail"} {
		if found, err = e.BackToCall(function); err != nil || !found {
			break
		}
		if frames, err := e.ToUser(e.Ctx); err != nil || frames.User().User {
			return true, err
		}
	}
	if err != nil {
		return false, err
	}
	return false, e.Seek(from.Moment)
}

func (e *examiner) goToSignal(signal *traces.Signal) error {
	e.Signal = new(session.SignalOf(signal.Number))
	here, err := e.SeekEvent(signal.Event)
	if err == nil && here.Tid != signal.Tid && here.Event == signal.Event {
		_, err = e.Focus(signal.Tid)
	}
	return err
}

// readAbortMessage reads glibc's copy of its last words, which serves when stderr led elsewhere, as it does under pytest.
func (e *examiner) readAbortMessage() error {
	const textOffset, textSize = 4, 1000
	if e.failure.Kind != verdict.Abort || e.failure.Report.Kind != "" {
		return nil
	}
	found, err := e.Functions(e.Ctx, "__abort_msg")
	if err != nil || len(found) == 0 {
		return err
	}
	message, err := e.Word(found["__abort_msg"])
	if err != nil || message == 0 {
		return err
	}
	raw, err := e.Read(message+textOffset, textSize)
	text, _, _ := strings.Cut(string(raw), "\x00")
	if report := verdict.ReadReport(view.Printable(text)); report.Runtime == verdict.Glibc {
		e.failure.Report, e.Kind = report, string(report.Kind)
	}
	return err
}

// preferHandledFault goes to the fault whose handler ended the process, if that is what happened.
func (e *examiner) preferHandledFault() error {
	stack, _, err := e.Probe.Stack(e.Ctx, 0, handlerDepth, false)
	if err != nil {
		return err
	}
	inHandler := slices.ContainsFunc(stack, func(f replay.Frame) bool { return f.Signal })
	if !inHandler && e.Kind != "signal" {
		return nil
	}
	fault, err := lastSignal(e.Ctx, e.Target.Trace, e.failure.process(), func(s rrtrace.SignalInfo) bool { return s.Deterministic })
	if err != nil || fault == nil || fault.Tid != e.Stop().Tid || (!inHandler && fault.Number != e.failure.process().Fatal.Number) {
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
	in, machine, err := e.Current()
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
	case e.fault == nil && e.failure.process().Fatal != nil && e.failure.process().Fatal.SenderPid != 0:
		return fmt.Sprintf(", sent by process %d,", e.failure.process().Fatal.SenderPid)
	case e.fault == nil || err != nil:
		return ""
	case e.fault.Number == int(syscall.SIGFPE):
		return " on a division by zero or an overflowing one"
	case e.fault.Number != int(syscall.SIGSEGV) && e.fault.Number != int(syscall.SIGBUS):
		return ""
	case e.overflowed(regs):
		return " when its stack overflowed"
	}
	in, err := e.InstructionAt(regs[rsp.RIP])
	switch {
	case err == nil && in.Mnemonic == "ret":
		return " on returning to " + e.FaultAddress + ", an overwritten return address,"
	case e.fault.Code == segvProtected && e.fault.Number == int(syscall.SIGSEGV):
		return " on the protected or read-only address " + e.FaultAddress
	case e.fault.Address < analysis.NullPage:
		return " through a null pointer (address " + e.FaultAddress + ")"
	}
	return " on the invalid address " + e.FaultAddress
}

func (e *examiner) overflowed(regs rsp.Registers) bool {
	return e.fault != nil && e.fault.Code != siKernel && analysis.IsNear(e.fault.Address, regs[rsp.RSP])
}

// goToReport goes to where a panic or a sanitizer's report began, or to the signal that it is about.
func (e *examiner) goToReport() error {
	report := e.failure.Report
	if report.Signal != 0 {
		fault, err := lastSignal(e.Ctx, e.Target.Trace, e.failure.process(), func(s rrtrace.SignalInfo) bool { return s.Number == report.Signal })
		if err != nil {
			return err
		} else if fault != nil && fault.Code <= 0 { // it was sent, as by abort
			return e.goToSignal(fault)
		} else if fault != nil {
			return e.goToFault(fault)
		}
	}
	if report.At.IsZero() && report.Runtime == verdict.Sanitizers {
		return e.goToFirstReport()
	}
	if err := e.goToOutput(report.At); err != nil {
		return err
	}
	var err error
	switch {
	case report.Runtime == verdict.Go && strings.Contains(report.Message, "all goroutines are asleep"):
		return e.goToParked()
	case report.Runtime == verdict.Go: // it prints from a stack of its own, on which the goroutine's frames cannot be seen
		_, err = e.BackToCall("runtime.gopanic", "runtime.fatal", "runtime.throw")
	case report.At.IsZero():
		_, err = e.BackToCall(raiseException)
	}
	return err
}

// goToOutput goes to a write or, if another process relayed what was written, to the end.
func (e *examiner) goToOutput(at moment.Moment) error {
	if !at.IsZero() {
		return e.Seek(at)
	}
	return e.goToEnd()
}

// goToFirstReport finds a sanitizer's report by the hook that it calls for all that it prints.
func (e *examiner) goToFirstReport() error {
	if err := e.goToMain(); err != nil {
		return err
	}
	found, err := e.ForwardTo("__sanitizer_on_print", analysis.AnyHit)
	if err != nil || found {
		return err
	}
	return e.goToEnd()
}

// goToMain goes to where the user's own code begins, if that is known, so that expressions can be evaluated.
func (e *examiner) goToMain() error {
	if err := e.Rewind(); err != nil {
		return err
	}
	name, err := e.MainName(e.Ctx)
	if err != nil {
		return err
	}
	if found, err := e.ForwardTo(name, analysis.AnyHit); err != nil || found {
		return err
	}
	return e.Rewind()
}
