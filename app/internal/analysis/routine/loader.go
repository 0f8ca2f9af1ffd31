package routine

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/flow"
	"github.com/rrscope/rrscope/app/internal/gdb"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/x86"
)

// Loader reads functions from a replay, each once. The code that is asked about must be mapped where the replay stands.
type Loader struct {
	*analysis.Probe
	functions []*Function
	fates     map[uint64]flow.Fate
	walked    int // how many hits Walk has visited
}

// NewLoader returns a loader that has read nothing yet.
func NewLoader(r *analysis.Probe) *Loader { return &Loader{Probe: r, fates: map[uint64]flow.Fate{}} }

// Function returns the function around an address, or nil if it has no symbol.
func (l *Loader) Function(address uint64) (*Function, error) {
	for _, f := range l.functions {
		if f.BlockAt(address) != nil {
			return f, nil
		}
	}
	code, err := l.FunctionCode(l.Ctx, address)
	if err != nil || len(code) == 0 {
		return nil, err
	}
	f := &Function{}
	if f.Graph, err = flow.Build(code, l); err != nil || f.BlockAt(address) == nil {
		return nil, err
	}
	var addresses []uint64
	for _, block := range f.Blocks {
		for _, in := range block.Code {
			f.Code, addresses = append(f.Code, in), append(addresses, in.Address)
		}
	}
	request := struct {
		Addresses []uint64 `json:"addresses"`
		Body      uint64   `json:"body"`
	}{addresses, f.Body}
	if f.Listing, err = gdb.Run[Listing](l.Ctx, l.Scripts, "routines.listing", request); err != nil {
		return nil, err
	}
	l.functions = append(l.functions, f)
	return f, nil
}

// The functions of the runtimes that never return.
var (
	reportsCheck = regexp.MustCompile(`^(__(assert|assert_perror|stack_chk|chk|fortify)_fail|__asan_report_|std::__glibcxx_assert_fail|` +
		`core::(panicking::(panic_(const|bounds|misaligned|null|nounwind|cannot|in_cleanup)|assert_failed)|(option|result)::(unwrap|expect)_failed|slice::index::slice_\w*fail)|` +
		`runtime\.(panic|goPanic)([A-Z]|divide|shift|overflow|mem|dottype|unsafe))`)
	neverReturns = regexp.MustCompile(`^((abort|_?exit|_Exit|quick_exit|pthread_exit|v?errx?|_{0,2}(sig)?longjmp(_chk)?|_Unwind_Resume|` +
		`__cxa_((re)?throw\w*|bad_\w+|call_\w+)|std::terminate|runtime\.(gopanic|throw|fatal|Goexit)|os\.Exit)\b|` +
		`std::(__throw_|rethrow_exception|process::(exit|abort)|panicking::begin_panic)|core::panicking::|log\.(Fatal|Panic)|testing\.\(\*common\)\.(Fatal|FailNow|Skip(f|Now)?$))`)
)

// smallFunction bounds the functions that are read only to learn whether they return, in bytes.
const smallFunction = 1024

// FateOf implements flow.Program.
func (l *Loader) FateOf(code []x86.Instruction) (flow.Fate, error) {
	target, slot := calledBy(code)
	if fate, known := l.fates[target]; known {
		return fate, nil
	} else if target == 0 {
		return flow.Returns, nil
	}
	fate, err := l.fateAt(target, slot)
	if err == nil {
		l.fates[target] = fate
	}
	return fate, err
}

// calledBy returns the function that the last instruction calls, or the slot that holds its address, or 0.
func calledBy(code []x86.Instruction) (address uint64, slot bool) {
	in := code[len(code)-1]
	to := in.Operands[0]
	if before := code[max(0, len(code)-2)]; to.Kind == x86.General && len(before.Operands) == 2 && before.Operands[0].Location == to.Location {
		in, to = before, before.Operands[1]
	}
	if to.Kind == x86.Immediate || (to.Kind == x86.Memory && to.Base < 0 && to.Index < 0) {
		return to.Displacement, to.Kind == x86.Memory && in.Mnemonic != "lea"
	}
	return 0, false
}

func (l *Loader) fateAt(target uint64, slot bool) (_ flow.Fate, err error) {
	if slot {
		if target, err = l.Word(target); err != nil || target == 0 {
			return flow.Returns, err
		}
	}
	owner, err := l.ownerOf(target)
	switch name := owner.Function; {
	case err != nil || name == "":
		return flow.Returns, err
	case reportsCheck.MatchString(name):
		return flow.FailsCheck, nil
	case neverReturns.MatchString(name):
		return flow.Ends, nil
	}
	parts, err := l.Extent(l.Ctx, target)
	if err != nil || len(parts) != 1 || parts[0][1]-parts[0][0] > smallFunction {
		return flow.Returns, err
	}
	code, err := l.Code(parts[0][0], parts[0][1])
	leaves := slices.ContainsFunc(code, func(in x86.Instruction) bool {
		to, _ := in.Target()
		return in.Flow != x86.Onward && in.Flow != x86.Call && (to < parts[0][0] || to >= parts[0][1])
	})
	if leaves || len(code) == 0 || code[len(code)-1].Next() != parts[0][1] {
		return flow.Returns, err
	}
	return flow.Ends, err
}

// Frame is a call that is running.
type Frame struct {
	Call
	Level   int    // of its innermost frame, which may be an inlined one
	Address uint64 // within the instruction that it is at, which is a call in all but the newest
}

type running struct {
	Level                         int
	Address, Slot, Goroutine, Top uint64
	Entry                         uint64
	User                          bool
}

// Stack is the running calls of one thread, newest first. Their functions are read when they are needed.
type Stack struct {
	loader *Loader
	calls  []running
}

// Running returns the selected thread's calls from a level outwards, at most count.
func (l *Loader) Running(level, count int) (Stack, error) {
	calls, err := gdb.Run[[]running](l.Ctx, l.Scripts, "routines.running", map[string]int{"first": level, "count": count})
	return Stack{l, calls}, err
}

// Len returns the number of calls.
func (s Stack) Len() int { return len(s.calls) }

// IsUsers reports whether a call is in the user's own code.
func (s Stack) IsUsers(i int) bool { return s.calls[i].User }

// Entry returns the first instruction of a call's function, or 0 without debug info.
func (s Stack) Entry(i int) uint64 { return s.calls[i].Entry }

// Frame returns one of the calls. Its Function is nil if it has no symbol.
func (s Stack) Frame(i int) (Frame, error) {
	c := s.calls[i]
	f, err := s.loader.Function(c.Address)
	return Frame{Call{Function: f, Slot: c.Slot, Goroutine: c.Goroutine, Top: c.Top}, c.Level, c.Address}, err
}

// Line is the code that a location names.
type Line struct {
	File      string
	Line      int      // 0 for a function or an address
	Nearest   int      // the nearest line with code, if this has none
	Addresses []uint64 // of the line's statements, or the function's entries
}

// Location checks a location that may be empty, and spells it as gdb takes it.
func Location(s *analysis.Desk, typed string) (string, error) {
	if strings.TrimSpace(typed) == "" {
		return "", nil
	}
	location, err := session.Line("location", typed)
	return s.Sessions.Linespec(location), err
}

// LineOf resolves a location as gdb takes it. Unlike a breakpoint, it does not move on from a line with no code.
func (l *Loader) LineOf(location string) (Line, error) {
	line, err := gdb.Run[Line](l.Ctx, l.Scripts, "routines.line_of", map[string]string{"location": location})
	switch {
	case err != nil || len(line.Addresses) > 0:
		return line, err
	case line.Nearest == 0:
		return line, fault.New(fault.Invalid, "%.200q has no code, nor have the lines near it.", location).Then("See the file with source_list.")
	}
	return line, fault.New(fault.Invalid, "Line %d of %s has no code: it is blank, a comment or a declaration, or the compiler removed it.", line.Line, path.Base(line.File)).
		Then("The nearest line that has is %d.", line.Nearest)
}

// References returns an address within each instruction of the user's code that may call a function or take its address.
func (l *Loader) References(entry uint64) ([]uint64, error) {
	return gdb.Run[[]uint64](l.Ctx, l.Scripts, "routines.references", map[string]uint64{"entry": entry})
}

// OwnCallAt is CallAt, but for a frame with no debug info it takes the nearest of the user's outside it.
// The moments of what a library did on a line's behalf lie in such frames.
func (l *Loader) OwnCallAt(level int) (Frame, error) {
	const libraryDepth = 200
	stack, err := l.Running(level, 1)
	if err == nil && stack.Len() > 0 && stack.Entry(0) == 0 {
		stack, err = l.Running(level, libraryDepth)
		if own := slices.IndexFunc(stack.calls, func(c running) bool { return c.User && c.Entry != 0 }); own >= 0 {
			level = stack.calls[own].Level
		}
	}
	if err != nil {
		return Frame{}, err
	}
	return l.CallAt(level)
}

// CallAt returns the call that a frame of the selected thread is part of. It must have debug info.
func (l *Loader) CallAt(level int) (frame Frame, err error) {
	stack, err := l.Running(level, 1)
	if err == nil && stack.Len() > 0 {
		frame, err = stack.Frame(0)
	}
	if err != nil || (frame.Function != nil && frame.Name() != "") {
		return frame, err
	}
	selected, err := l.Selected(l.Ctx)
	if err != nil {
		return frame, err
	}
	return frame, fault.New(fault.Invalid, "There is no debug info for %s, so its lines are unknown.", selected.Place()).
		Then("Select a frame of your own code with frame_select, or give its frame_num.")
}
