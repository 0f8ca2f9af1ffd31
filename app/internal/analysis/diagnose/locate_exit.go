package diagnose

import (
	"regexp"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/view"
)

// goToEnd goes to the end of the process, in the thread that ended it. Once that has made its call, rr shows only the others.
func (e *examiner) goToEnd() error {
	p := e.failure.process()
	if call := p.ExitCall; call != nil && len(p.Threads) > 1 {
		if found, err := e.GoToSyscall(call.Event, call.Tid, call.PC); err != nil || found {
			return err
		}
	}
	_, err := e.SeekEvent(p.End)
	return err
}

// goToExit goes to the user's call of exit, else to main's return, else to their last complaint.
func (e *examiner) goToExit() error {
	if err := e.goToEnd(); err != nil {
		return err
	}
	if err := e.preferHandledFault(); err != nil || e.fault != nil {
		return err
	}
	if frames, err := e.ToOwnCode(); err != nil || len(frames) > 1 || frames.User().User {
		return err
	}
	main, err := e.MainName(e.Ctx)
	if err != nil {
		return err
	}
	returned, err := backToReturn(e.Probe, main, e.Stop().Tid)
	if err != nil {
		return err
	}
	return e.findComplainer(returned)
}

// findComplainer learns which of the user's lines printed the complaint. It stays there, unless it has a better place.
func (e *examiner) findComplainer(comeBack bool) error {
	at := e.failure.Complaint.At
	if at.IsZero() || at.Event < e.Target.Program().Event {
		return nil
	}
	from, err := e.Here()
	if err != nil {
		return err
	}
	if err := e.Seek(at); err != nil {
		return err
	}
	frames, err := e.ToOwnCode()
	if err != nil {
		return err
	}
	if frames.User().User {
		e.complainer = frames.User().Place()
	}
	if e.atComplaint = !comeBack; e.atComplaint {
		return nil
	}
	return e.Seek(from.Moment)
}

var (
	returnStatement = regexp.MustCompile(`\breturn\b`)
	onlyCloses      = regexp.MustCompile(`^[\s});,]*(//.*)?$`)
)

// backToReturn goes back to the statement that ended the last call of one of the user's functions.
func backToReturn(r *analysis.Probe, function string, tid int) (bool, error) {
	entry, missing := r.Resolve(r.Ctx, function)
	if missing != nil || entry.File == "" {
		return false, r.Ctx.Err()
	}
	code, err := r.FunctionCode(r.Ctx, entry.Address)
	if err != nil {
		return false, err
	}
	returns := rsp.Traps{}
	for i, in := range code {
		if in.Mnemonic == "ret" && i > 0 {
			returns[rsp.At(code[i-1].Address)] = "" // while its frame still stands
		}
	}
	if found, err := r.BackOrStay(tid, returns); err != nil || !found {
		return false, err
	}
	call, err := r.CallAt(r.Ctx, 0, true)
	if err == nil {
		_, err = r.BackOrStay(r.Stop().Tid, lastStatements(r, call))
	}
	return true, err
}

// lastStatements returns the lines with which a function may end. In Rust, any may.
func lastStatements(r *analysis.Probe, call replay.Call) rsp.Traps {
	statements := rsp.Traps{}
	for address, line := range call.Lines {
		place := call.Place()
		place.Line = view.Number(line)
		if text := r.Sources.Site(place).Source; returnStatement.MatchString(text) || (strings.HasSuffix(call.File, ".rs") && !onlyCloses.MatchString(text)) {
			statements[rsp.At(address)] = ""
		}
	}
	return statements
}
