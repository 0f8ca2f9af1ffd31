package origin

import (
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/origin/track"
	"github.com/rrscope/rrscope/app/internal/gdb"
	"github.com/rrscope/rrscope/app/internal/sharing"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/app/x86"
)

// program is a replay as package track sees it. It keeps what it has learnt of the code.
type program struct {
	*analysis.Probe
	code     map[uint64]x86.Instruction
	runs     []run
	sections []section
	shared   []timeline.Range // the addresses at which any process has shared memory
}

// run is a row of the line table. It has no file unless it is the user's.
type run struct {
	timeline.Range
	track.Statement
}

type section struct {
	timeline.Range
	Constant, Code, Runtime bool
}

// newTracker follows values back from where a replay stands.
func newTracker(r *analysis.Probe) (*track.Tracker, error) {
	here, err := r.Now()
	if err != nil {
		return nil, err
	}
	p := &program{Probe: r, code: map[uint64]x86.Instruction{}}
	for mapping, err := range rrtrace.Mappings(r.Target.Trace.Path) {
		if err != nil {
			return nil, err
		} else if mapping.Shared && mapping.Event <= here.Event && !strings.Contains(mapping.Path, "rr-shared-") {
			p.shared = append(p.shared, timeline.Range{Start: mapping.Start, End: mapping.End})
		}
	}
	p.sections, err = gdb.Run[[]section](r.Ctx, r.Scripts, "origins.sections", struct{}{})
	t := track.New(p)
	t.Threaded = len(r.Target.Process.Threads) > 1
	return t, err
}

func (p *program) sectionAt(address uint64) section {
	if at := slices.IndexFunc(p.sections, func(s section) bool { return s.Holds(address) }); at >= 0 {
		return p.sections[at]
	}
	return section{}
}

// reach goes to a moment unless its code is mapped where the replay stands.
func (p *program) reach(at moment.Moment) error {
	if raw, err := p.Read(at.PC, 1); err != nil || len(raw) > 0 {
		return err
	}
	return p.Seek(at)
}

// Instruction also decodes the code before the instruction, which is wanted next.
// That may start in the middle of another, but no instruction is ever asked for there.
func (p *program) Instruction(at moment.Moment) (in x86.Instruction, err error) {
	const before, longest = 96, 15
	if in, known := p.code[at.PC]; known {
		return in, nil
	}
	code, err := p.Code(at.PC-before, at.PC+longest)
	for _, in := range code {
		p.code[in.Address] = in
	}
	if in, known := p.code[at.PC]; known || err != nil {
		return in, err
	}
	if err = p.reach(at); err == nil {
		in, err = p.InstructionAt(at.PC)
	}
	if err == nil {
		p.code[at.PC] = in
	}
	return in, err
}

func (p *program) Function(at moment.Moment) ([]x86.Instruction, error) {
	if err := p.reach(at); err != nil {
		return nil, err
	}
	return p.FunctionCode(p.Ctx, at.PC)
}

func (p *program) InRuntime(address uint64) bool { return p.sectionAt(address).Runtime }

func (p *program) StatementAt(at moment.Moment) (track.Statement, bool, error) {
	if s := p.sectionAt(at.PC); s.Runtime || !s.Code {
		return track.Statement{}, false, nil
	}
	holds := func(r run) bool { return r.Holds(at.PC) }
	if !slices.ContainsFunc(p.runs, holds) {
		if err := p.reach(at); err != nil {
			return track.Statement{}, false, err
		}
		runs, err := gdb.Run[[]run](p.Ctx, p.Scripts, "origins.statements", map[string]uint64{"address": at.PC})
		if err != nil {
			return track.Statement{}, false, err
		}
		p.runs = append(runs, p.runs...)
	}
	found := p.runs[slices.IndexFunc(p.runs, holds)]
	return found.Statement, found.File != "", nil
}

// visit goes to a moment, and selects the newest frame of its thread.
func visit(r *analysis.Probe, at moment.Moment) (moment.Moment, error) {
	if err := r.Seek(at); err != nil {
		return at, err
	}
	if _, err := r.Select(r.Ctx, replay.Selection{Tid: r.Stop().Tid}); err != nil {
		return at, err
	}
	return r.Now()
}

func (p *program) OwnerAt(at moment.Moment) (*track.Owner, error) {
	if _, err := visit(p.Probe, at); err != nil {
		return nil, err
	}
	_, via, frames, err := p.Where()
	if err != nil {
		return nil, err
	}
	own := frames.User()
	owner := &track.Owner{
		Statement: track.Statement{Function: own.Function, File: own.File, Line: own.Line}, Via: via,
		Users: own.User, Foreign: !own.User && (own.File != "" || own.Function == "_start" || p.InRuntime(own.Address) || !p.sectionAt(own.Address).Code),
	}
	if len(frames) > 1 {
		owner.Return = own.Address
		owner.Stack, err = p.FrameBase(p.Ctx, own.Level-1)
	} else if analysis.IsGo(own.File) || strings.HasSuffix(own.File, ".s") { // its runtime has stacks of its own
		frames, _, err = p.Stack(p.Ctx, 0, runtimeFrames, false)
	}
	if err == nil {
		owner.Role = roleOf(frames)
	}
	return owner, err
}

// runtimeFrames is how many frames tell what Go's runtime is doing.
const runtimeFrames = 5

func roleOf(frames replay.Frames) track.Role {
	within := func(names ...string) bool {
		return slices.ContainsFunc(frames, func(f replay.Frame) bool { return slices.Contains(names, f.Function) })
	}
	switch {
	case strings.HasPrefix(frames[0].Library, "librrp"):
		return track.Buffering
	case strings.HasPrefix(frames[0].Library, "ld-") && !frames.User().User:
		return track.Loading
	case within("runtime.copystack", "runtime.morestack", "runtime.newstack", "runtime.gogo", "gogo", "runtime.mcall", "runtime.asyncPreempt"):
		return track.Switching
	case analysis.Inside(frames, "calloc", "realloc", "posix_memalign") || within("runtime.mallocgc"):
		return track.Filling
	case analysis.InFree(frames):
		return track.Freeing
	case analysis.InMalloc(frames):
		return track.Allocating
	}
	return track.Ordinary
}

func (p *program) FrameAt(at moment.Moment, address uint64) (track.Frame, error) {
	if _, err := visit(p.Probe, at); err != nil {
		return track.Frame{}, err
	}
	level, err := p.OwnerOf(p.Ctx, address)
	if err != nil || level < 0 {
		return track.Frame{}, err
	}
	call, err := p.CallAt(p.Ctx, level, false)
	if err != nil || !call.User || address >= call.Base-8 || analysis.IsGo(call.File) { // Go moves its stacks
		return track.Frame{}, err
	}
	return track.Frame{Function: view.Shorten(call.Function, 200), Slot: call.Base - 8}, nil
}

func (p *program) RegionOf(address uint64) (track.Region, error) {
	switch s := p.sectionAt(address); {
	case s.Constant:
		return track.ReadOnly, nil
	case s.Runtime:
		return track.Internal, nil
	case s.End != 0:
		return track.Static, nil
	case slices.ContainsFunc(p.shared, func(r timeline.Range) bool { return r.Holds(address) }):
		return track.Shared, nil
	}
	return track.Private, nil
}

func (p *program) MovedFrom(at moment.Moment, bytes timeline.Range) (old timeline.Range, moved bool, err error) {
	cause, err := causeOf(p.Probe, at, bytes)
	if cause != nil {
		old, moved = sharing.MovedFrom(cause.Frame, bytes)
	}
	return old, moved, err
}

// causeOf returns the event behind the kernel's write of some bytes, or nil. It goes to the write's moment.
func causeOf(r *analysis.Probe, at moment.Moment, bytes timeline.Range) (*sharing.Cause, error) {
	if err := r.Seek(at); err != nil {
		return nil, err
	}
	now, err := r.Now()
	if err != nil {
		return nil, err
	}
	return sharing.CauseOf(r.Ctx, r.Target, bytes, now.Event)
}
