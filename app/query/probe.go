package query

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

// probe is a spare replay during one query.
type probe struct {
	*replay.Replay
	ctx       context.Context
	sources   *source.Finder
	code      map[uint64]x86.Instruction
	blamed    int // the level of a frame to take for the user's own, although a helper of theirs lies inside it; or 0
	goroutine int // to show in place of a thread, or 0
}

// instruction decodes the instruction at an address.
func (r *probe) instruction(address uint64) (x86.Instruction, error) {
	if in, ok := r.code[address]; ok {
		return in, nil
	}
	found, err := r.InstructionsAt(r.ctx, address)
	r.learn(found)
	return r.code[address], err
}

func (r *probe) learn(instructions []x86.Instruction) {
	if r.code == nil {
		r.code = map[uint64]x86.Instruction{}
	}
	for _, in := range instructions {
		r.code[in.Address] = in
	}
}

// current returns the instruction that is about to run, and the state that it will run in.
func (r *probe) current() (in x86.Instruction, m x86.Machine, err error) {
	if m.Regs, err = r.Registers(); err != nil {
		return in, m, err
	}
	if in, err = r.instruction(m.Regs[rsp.RIP]); err == nil && in.NeedsFSBase() {
		m.FSBase, err = r.register("$fs_base")
	}
	if err == nil && in.NeedsFlags() {
		m.Flags, err = r.register("$eflags")
	}
	return in, m, err
}

func (r *probe) register(name string) (uint64, error) {
	value, err := r.Locate(r.ctx, name)
	return value.Number, err
}

// word reads a pointer's worth of memory, or 0 if it is not mapped.
func (r *probe) word(address uint64) (uint64, error) {
	raw, err := r.Read(address, 8)
	return littleEndian(raw), err
}

func littleEndian(raw []byte) uint64 {
	var word [8]byte
	copy(word[:], raw)
	return binary.LittleEndian.Uint64(word[:])
}

// where returns the user's own line that is running, and the library function that it is in, if any.
func (r *probe) where() (site view.Site, via string, frames replay.Frames, err error) {
	if frames, err = r.toOwnCode(); err != nil {
		return site, "", nil, err
	}
	if len(frames) > 1 {
		via, err = r.callee(frames.User(), frames[len(frames)-2])
	}
	return r.sources.Site(frames.User().Place()), via, frames, err
}

// ownCodeSearch is how many frames are searched for the program's own, when none has debug info.
const ownCodeSearch = 32

// toOwnCode is ToUser that, with no debug info, settles for a frame in the program rather than in a library.
func (r *probe) toOwnCode() (replay.Frames, error) {
	if r.blamed > 0 {
		frames, _, err := r.Stack(r.ctx, 0, r.blamed+1, false)
		return frames, err
	}
	frames, err := r.ToUser(r.ctx)
	if err != nil || frames.User().User || frames[0].Library == "" || strings.HasPrefix(frames[0].Library, "ld-") {
		return frames, err
	}
	stack, _, err := r.Stack(r.ctx, 0, ownCodeSearch, false)
	for i, frame := range stack {
		if strings.HasPrefix(frame.Function, "__libc_start") {
			break
		} else if frame.Library == "" && frame.File == "" && !frame.Signal && isPlausible(frame.Address) {
			return stack[:i+1], err
		}
	}
	return frames, err
}

// isPlausible reports whether a number could be an address in user space.
func isPlausible(address uint64) bool { return address >= 1<<16 && address < 1<<47 }

// isNear reports whether an address is within reach of a stack pointer.
func isNear(address, sp uint64) bool { return address-sp+stackReach < 2*stackReach }

var callThroughPLT = regexp.MustCompile(`^call .*<(.+)@(plt|GLIBC.*|Base)>$`)

// callee names what the user's line called. libc's memcpy and its like have no symbols of their own, but the call does.
func (r *probe) callee(user, called replay.Frame) (string, error) {
	if called.Function != "" {
		return strings.TrimPrefix(strings.TrimPrefix(shortName(called.Function), "__isoc23_"), "__isoc99_"), nil
	}
	code, err := r.InstructionsBefore(r.ctx, user.Address)
	if len(code) > 0 {
		if name := callThroughPLT.FindStringSubmatch(code[len(code)-1].Text); name != nil {
			return shortName(name[1]), err
		}
	}
	return called.Library, err
}

// shortName drops the template arguments and parameters from a function's name.
func shortName(function string) string {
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

func stackOf(frames []replay.Frame) []StackFrame {
	stack := make([]StackFrame, len(frames))
	for i, frame := range frames {
		stack[i] = StackFrame{FrameNum: frame.Level, Place: frame.Place(), Library: frame.Library, User: frame.User}
		if !frame.User {
			stack[i].Function = view.Text(shortName(frame.Function))
		}
	}
	return stack
}

// anyThread stands for a thread id.
const anyThread = 0

// backTo runs backwards to one of the traps in one thread, and reports whether there was one.
func (r *probe) backTo(tid int, traps rsp.Traps) (bool, error) {
	for {
		stop, err := r.Run(replay.Backward, traps)
		if err != nil || replay.AtBoundary(stop) {
			return false, err
		}
		if stop.Tid == tid || tid == anyThread {
			return true, nil
		}
	}
}

// entries returns a trap, with a condition, at the start of each of the functions that exists.
func (r *probe) entries(condition rsp.Condition, names ...string) (rsp.Traps, error) {
	found, err := r.Functions(r.ctx, names...)
	traps := rsp.Traps{}
	for _, entry := range found {
		traps[rsp.At(entry)] = condition.String()
	}
	return traps, err
}

// backToCall goes back to the thread's last entry to one of the functions. If there was none, it stays.
func (r *probe) backToCall(names ...string) (bool, error) {
	traps, err := r.entries(nil, names...)
	if err != nil {
		return false, err
	}
	return r.backOrStay(r.Stop().Tid, traps)
}

func (r *probe) backOrStay(tid int, traps rsp.Traps) (bool, error) {
	from, err := r.Here()
	if err != nil || len(traps) == 0 {
		return false, err
	}
	found, err := r.backTo(tid, traps)
	if err == nil && !found {
		err = r.Seek(from.Moment)
	}
	return found, err
}

// enter goes back to the first instruction of a running call.
func (r *probe) enter(call replay.Call, tid int) error {
	regs, err := r.Registers()
	if err != nil || (regs[rsp.RIP] == call.Entry && regs[rsp.RSP] == call.Base-8 && r.Stop().Tid == tid) {
		return err
	}
	// The condition passes over the calls that this one has made of the same function.
	conditions := rsp.Equals(rsp.RSP, call.Base-8).String()
	if strings.HasSuffix(call.File, ".go") {
		conditions = "" // Go moves its stacks
	}
	found, err := r.backTo(tid, rsp.Traps{rsp.At(call.Entry): conditions})
	if err == nil && !found && !r.Target.Program().Forked {
		return fault.New(fault.NotFound, "The start of this call of %s could not be found.", call.Function)
	}
	return err
}

// leg is one stretch of the history of an address space.
type leg struct {
	replay.Target
	until int64 // the event of the fork that ends it, or 0 for the last
}

// lineage returns the history of a target's memory: a forked child's begins in its parent.
func lineage(target replay.Target) ([]leg, error) {
	index, err := target.Trace.Index()
	if err != nil {
		return nil, err
	}
	legs := []leg{{Target: target}}
	for target.Program().Forked && len(legs) <= len(index.Processes) {
		fork := target.Program().Event
		parent := index.ProcessOfThread(target.Process.Ppid, fork)
		if parent == nil {
			break
		}
		target = replay.TargetAt(target.Trace, parent, fork)
		legs = append(legs, leg{target, fork})
	}
	slices.Reverse(legs)
	return legs, nil
}

// holds reports whether a moment is within the leg.
func (l leg) holds(m moment.Moment) bool {
	return l.ThreadNumber(m.Tid) != 0 && m.Event >= l.Program().Event && (l.until == 0 || m.Event < l.until)
}

// firstMapped returns the earliest event of the legs at which anything was mapped at an address, or 0.
func firstMapped(legs []leg, address uint64) (int64, error) {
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

// lastSyscall returns the system call that a thread is in or has just made.
func (r *probe) lastSyscall(here replay.Position) (last rrtrace.Frame, err error) {
	for frame, err := range r.Target.Trace.Frames(r.ctx, max(1, here.Event-1)) {
		if err != nil || frame.Event > here.Event {
			return last, err
		}
		if frame.Tid == here.Tid && frame.Kind == rrtrace.Syscall {
			last = frame
		}
	}
	return last, nil
}

// valuesOf makes a map of variables, for rows where a list would be too long.
func valuesOf(vars []view.Var, each int) map[string]string {
	values := make(map[string]string, len(vars))
	for _, v := range vars {
		if values[v.Name] = view.Shorten(string(v.Value), each); v.Error != "" {
			values[v.Name] = "<" + view.Shorten(v.Error, each) + ">"
		}
	}
	return values
}

// pageBeside is view.PageOf for a reply whose other text may be long.
func pageBeside[T any](items []T, page view.Page, text string) ([]T, view.More, error) {
	first, err := page.Offset()
	first = min(first, len(items))
	fitting := view.Fit(items[first:], view.Budget-len(text))
	return fitting, view.MoreAfter(first+len(fitting), first+len(fitting) < len(items)), err
}
