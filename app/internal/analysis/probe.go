package analysis

import (
	"context"
	"encoding/binary"
	"regexp"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/source"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/app/x86"
)

// Probe is a spare replay during one query.
type Probe struct {
	*replay.Replay
	Ctx     context.Context
	Sources *source.Finder
	code    map[uint64]x86.Instruction
	Blamed  int // the level of a frame to take for the user's own, although a helper of theirs lies inside it; or 0
	Task    int // the goroutine to show in place of a thread, or 0
}

// InstructionAt decodes the instruction at an address.
func (r *Probe) InstructionAt(address uint64) (x86.Instruction, error) {
	if in, ok := r.code[address]; ok {
		return in, nil
	}
	found, err := r.InstructionsAt(r.Ctx, address)
	r.Learn(found)
	return r.code[address], err
}

func (r *Probe) Learn(instructions []x86.Instruction) {
	if r.code == nil {
		r.code = map[uint64]x86.Instruction{}
	}
	for _, in := range instructions {
		r.code[in.Address] = in
	}
}

// Current returns the instruction that is about to run, and the state that it will run in.
func (r *Probe) Current() (in x86.Instruction, m x86.Machine, err error) {
	if m.Regs, err = r.Registers(); err != nil {
		return in, m, err
	}
	if in, err = r.InstructionAt(m.Regs[rsp.RIP]); err == nil && in.NeedsFSBase() {
		m.FSBase, err = r.RegisterValue("$fs_base")
	}
	if err == nil && in.NeedsFlags() {
		m.Flags, err = r.RegisterValue("$eflags")
	}
	return in, m, err
}

func (r *Probe) RegisterValue(name string) (uint64, error) {
	value, err := r.Locate(r.Ctx, name)
	return value.Number, err
}

// Word reads a pointer's worth of memory, or 0 if it is not mapped.
func (r *Probe) Word(address uint64) (uint64, error) {
	raw, err := r.Read(address, 8)
	return LittleEndian(raw), err
}

func LittleEndian(raw []byte) uint64 {
	var word [8]byte
	copy(word[:], raw)
	return binary.LittleEndian.Uint64(word[:])
}

// Where returns the user's own line that is running, and the library function that it is in, if any.
func (r *Probe) Where() (site view.Site, via string, frames replay.Frames, err error) {
	if frames, err = r.ToOwnCode(); err != nil {
		return site, "", nil, err
	}
	if len(frames) > 1 {
		via, err = r.callee(frames.User(), frames[len(frames)-2])
	}
	return r.Sources.Site(frames.User().Place()), via, frames, err
}

// ownCodeSearch is how many frames are searched for the program's own, when none has debug info.
const ownCodeSearch = 32

// ToOwnCode is ToUser that, with no debug info, settles for a frame in the program rather than in a library.
func (r *Probe) ToOwnCode() (replay.Frames, error) {
	if r.Blamed > 0 {
		frames, _, err := r.Stack(r.Ctx, 0, r.Blamed+1, false)
		return frames, err
	}
	frames, err := r.ToUser(r.Ctx)
	if err != nil || frames.User().User || frames[0].Library == "" || strings.HasPrefix(frames[0].Library, "ld-") {
		return frames, err
	}
	stack, _, err := r.Stack(r.Ctx, 0, ownCodeSearch, false)
	for i, frame := range stack {
		if strings.HasPrefix(frame.Function, "__libc_start") {
			break
		} else if frame.Library == "" && frame.File == "" && !frame.Signal && IsPlausible(frame.Address) {
			return stack[:i+1], err
		}
	}
	return frames, err
}

// IsPlausible reports whether a number could be an address in user space.
func IsPlausible(address uint64) bool { return address >= 1<<16 && address < 1<<47 }

// IsNear reports whether an address is within reach of a stack pointer.
func IsNear(address, sp uint64) bool { return address-sp+StackReach < 2*StackReach }

var callThroughPLT = regexp.MustCompile(`^(.+)@(plt|got.*|GLIBC.*|Base)$`)

// callee names what the user's line called. libc's memcpy and its like have no symbols of their own, but the call does.
func (r *Probe) callee(user, called replay.Frame) (string, error) {
	if called.Function != "" {
		return strings.TrimPrefix(strings.TrimPrefix(ShortName(called.Function), "__isoc23_"), "__isoc99_"), nil
	}
	code, err := r.InstructionsBefore(r.Ctx, user.Address)
	if err != nil || len(code) == 0 {
		return called.Library, err
	}
	symbol, err := r.CalledName(r.Ctx, code[len(code)-1])
	if name := callThroughPLT.FindStringSubmatch(symbol); name != nil {
		return ShortName(name[1]), err
	}
	return called.Library, err
}

// ShortName drops the template arguments and parameters from a function's name.
func ShortName(function string) string {
	if strings.Contains(function, "operator") && !strings.Contains(function, "::operator") {
		name, _, _ := strings.Cut(function, "(")
		return name
	}
	if strings.Contains(function, ".(*") { // the receiver of a Go method
		return view.Shorten(function, 100)
	}
	var short strings.Builder
	depth := 0
	for _, c := range strings.TrimSuffix(function, "@plt") {
		switch {
		case c == '<' || c == '(':
			depth++
		case (c == '>' || c == ')') && depth > 0:
			depth--
		case depth == 0:
			short.WriteRune(c)
		}
	}
	return view.Shorten(strings.ReplaceAll(strings.TrimSuffix(short.String(), " const"), "__cxx11::", ""), 100)
}

func StackOf(frames []replay.Frame) []StackFrame {
	stack := make([]StackFrame, len(frames))
	for i, frame := range frames {
		stack[i] = StackFrame{FrameNum: frame.Level, Place: frame.Place(), Library: frame.Library, User: frame.User}
		if !frame.User {
			stack[i].Function = view.Text(ShortName(frame.Function))
		}
	}
	return stack
}

// AnyThread stands for a thread id.
const AnyThread = 0

// BackTo runs backwards to one of the traps in one thread, and reports whether there was one.
func (r *Probe) BackTo(tid int, traps rsp.Traps) (bool, error) {
	for {
		stop, err := r.Run(replay.Backward, traps)
		if err != nil || replay.AtBoundary(stop) {
			return false, err
		}
		if stop.Tid == tid || tid == AnyThread {
			return true, nil
		}
	}
}

// Entries returns a trap, with a condition, at the start of each of the functions that exists.
func (r *Probe) Entries(condition rsp.Condition, names ...string) (rsp.Traps, error) {
	found, err := r.Functions(r.Ctx, names...)
	traps := rsp.Traps{}
	for _, entry := range found {
		traps[rsp.At(entry)] = condition.String()
	}
	return traps, err
}

// BackToCall goes back to the thread's last entry to one of the functions. If there was none, it stays.
func (r *Probe) BackToCall(names ...string) (bool, error) {
	traps, err := r.Entries(nil, names...)
	if err != nil {
		return false, err
	}
	return r.BackOrStay(r.Stop().Tid, traps)
}

func (r *Probe) BackOrStay(tid int, traps rsp.Traps) (bool, error) {
	from, err := r.Here()
	if err != nil || len(traps) == 0 {
		return false, err
	}
	found, err := r.BackTo(tid, traps)
	if err == nil && !found {
		err = r.Seek(from.Moment)
	}
	return found, err
}

// Enter goes back to the first instruction of a running call.
func (r *Probe) Enter(call replay.Call, tid int) error {
	regs, err := r.Registers()
	if err != nil || (regs[rsp.RIP] == call.Entry && regs[rsp.RSP] == call.Base-8 && r.Stop().Tid == tid) {
		return err
	}
	// The condition passes over the calls that this one has made of the same function.
	conditions := rsp.Equals(rsp.RSP, call.Base-8).String()
	if strings.HasSuffix(call.File, ".go") {
		conditions = "" // Go moves its stacks
	}
	found, err := r.BackTo(tid, rsp.Traps{rsp.At(call.Entry): conditions})
	if err == nil && !found && !r.Target.Program().Forked {
		return fault.New(fault.NotFound, "The start of this call of %s could not be found.", call.Function)
	}
	return err
}

// Leg is one stretch of the history of an address space.
type Leg struct {
	replay.Target
	Until int64 // the event of the fork that ends it, or 0 for the last
}

// Lineage returns the history of a target's memory: a forked child's begins in its parent.
func Lineage(target replay.Target) ([]Leg, error) {
	index, err := target.Trace.Index()
	if err != nil {
		return nil, err
	}
	legs := []Leg{{Target: target}}
	for target.Program().Forked && len(legs) <= len(index.Processes) {
		fork := target.Program().Event
		parent := index.ProcessOfThread(target.Process.Ppid, fork)
		if parent == nil {
			break
		}
		target = replay.TargetAt(target.Trace, parent, fork)
		legs = append(legs, Leg{target, fork})
	}
	slices.Reverse(legs)
	return legs, nil
}

// Holds reports whether a moment is within the leg.
func (l Leg) Holds(m moment.Moment) bool {
	return l.ThreadNumber(m.Tid) != 0 && m.Event >= l.Program().Event && (l.Until == 0 || m.Event < l.Until)
}

// FirstMapped returns the earliest event of the legs at which anything was mapped at an address, or 0.
func FirstMapped(legs []Leg, address uint64) (int64, error) {
	for mapping, err := range rrtrace.Mappings(legs[0].Trace.Path) {
		if err != nil {
			return 0, err
		}
		if mapping.Event >= legs[0].Program().Event && mapping.Start <= address && address < mapping.End {
			return mapping.Event, nil
		}
	}
	return 0, nil
}

// LastSyscall returns the system call that a thread is in or has just made.
func (r *Probe) LastSyscall(here replay.Position) (last rrtrace.Frame, err error) {
	for frame, err := range r.Target.Trace.Frames(r.Ctx, max(1, here.Event-1)) {
		if err != nil || frame.Event > here.Event {
			return last, err
		}
		if frame.Tid == here.Tid && frame.Kind == rrtrace.Syscall {
			last = frame
		}
	}
	return last, nil
}

// ValuesOf makes a map of variables, for rows where a list would be too long.
func ValuesOf(vars []view.Var, each int) map[string]string {
	values := make(map[string]string, len(vars))
	for _, v := range vars {
		if values[v.Name] = view.Shorten(string(v.Value), each); v.Error != "" {
			values[v.Name] = "<" + view.Shorten(v.Error, each) + ">"
		}
	}
	return values
}

// PageBeside is view.PageOf for a reply whose other text may be long.
func PageBeside[T any](items []T, page view.Page, text string) ([]T, view.More, error) {
	first, err := page.Offset()
	first = min(first, len(items))
	fitting := view.Fit(items[first:], view.Budget-len(text))
	return fitting, view.MoreAfter(first+len(fitting), first+len(fitting) < len(items)), err
}
