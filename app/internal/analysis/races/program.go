package races

import (
	"cmp"
	"context"
	"errors"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/binary"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rrtrace"
)

// program is what the trace and its files say of a process, before it is replayed.
type program struct {
	births map[int]birth
	clones []uint64 // where a thread is back from starting another

	modules []module
	ignored []timeline.Range // code, in order
	plain   []timeline.Range // code that is known to use no atomics, in order
	hooks   []hook
	goHooks []goHook

	isGo, isStatic, hasDebugInfo bool
}

// module is the code of one file in memory.
type module struct {
	timeline.Range
	name      string
	offset    uint64
	isProgram bool
}

var (
	cLibrary = regexp.MustCompile(`^(ld-linux|ld-musl|lib(c|pthread|rt|dl))[.-]`)
	// These wrap the C library's functions, so to hook them too would take each lock twice.
	wrapperLibrary = regexp.MustCompile(`^lib([almt]san|rr[a-z]+)[.-]`)
)

func (p *program) ignores(pc uint64) bool { return holdsAny(p.ignored, pc) }

func holdsAny(sorted []timeline.Range, pc uint64) bool {
	_, found := slices.BinarySearchFunc(sorted, pc, func(r timeline.Range, pc uint64) int {
		if r.Holds(pc) {
			return 0
		}
		return cmp.Compare(r.Start, pc)
	})
	return found
}

func (p *program) moduleAt(pc uint64) module {
	for _, m := range slices.Backward(p.modules) {
		if m.Holds(pc) {
			return m
		}
	}
	return module{}
}

func readProgram(ctx context.Context, target replay.Target) (*program, error) {
	p := &program{births: map[int]birth{}}
	mappings, tops, err := p.readEvents(ctx, target)
	if err != nil {
		return nil, err
	}
	for tid, top := range tops {
		for _, m := range slices.Backward(mappings) {
			if b := p.births[tid]; m.Event < top.event && m.Start < top.address && top.address <= m.End {
				b.stack = timeline.Range{Start: m.Start, End: m.End}
				p.births[tid] = b
				break
			}
		}
	}
	for _, m := range mappings {
		if m.Executable && m.File != "" {
			if err := p.addModule(target, m); err != nil {
				return nil, err
			}
		}
	}
	p.tidy()
	if p.isGo && len(p.goHooks) == 0 {
		return nil, fault.New(fault.Invalid, "This Go program has no symbols, so its own code cannot be told from the runtime's.").
			Then("Build it without -ldflags=-s, and record it again.")
	}
	return p, nil
}

// stackTop is where a new thread's stack begins.
type stackTop struct {
	event   int64
	address uint64
}

// readEvents finds the threads' births, and returns the mappings that the process made or inherited.
func (p *program) readEvents(ctx context.Context, target replay.Target) (mappings []rrtrace.Mapping, tops map[int]stackTop, err error) {
	legs, err := analysis.Lineage(target)
	if err != nil {
		return nil, nil, err
	}
	legOf := map[int]analysis.Leg{}
	for _, leg := range legs {
		for _, thread := range leg.Process.Threads {
			legOf[thread.Tid] = leg
		}
	}
	ours, tops := map[int64]bool{legs[0].Program().Event: true}, map[int]stackTop{}
	for frame, err := range target.Trace.Frames(ctx, legs[0].Program().Event) {
		if err != nil {
			return nil, nil, err
		} else if frame.Event > target.LastEvent() {
			break
		}
		leg, known := legOf[frame.Tid]
		if !known || (leg.Until != 0 && frame.Event >= leg.Until) || frame.Kind != rrtrace.Syscall || frame.State != rrtrace.Exiting {
			continue
		}
		switch regs := frame.Regs; {
		case frame.Syscall == unix.SYS_MMAP:
			ours[frame.Event] = true
		case frame.Syscall == unix.SYS_CLONE && leg.Until == 0 && regs.Args[0]&unix.CLONE_THREAD != 0 && regs.Result > 0:
			p.births[int(regs.Result)], tops[int(regs.Result)] = birth{parent: frame.Tid, handle: regs.Args[4]}, stackTop{frame.Event, regs.Args[1]}
			p.clones = append(p.clones, regs.PC)
		}
	}
	for m, err := range rrtrace.Mappings(target.Trace.Path) {
		if err != nil {
			return nil, nil, err
		} else if ours[m.Event] {
			mappings = append(mappings, m)
		}
	}
	return mappings, tops, nil
}

func (p *program) addModule(target replay.Target, mapping rrtrace.Mapping) error {
	m := module{
		Range: timeline.Range{Start: mapping.Start, End: mapping.End}, name: path.Base(mapping.Path),
		offset: uint64(mapping.Offset), isProgram: mapping.Path == target.Program().Exe,
	}
	p.modules = append(p.modules, m)
	file, err := target.Trace.OpenMapped(mapping)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	id, err := binary.Identify(file)
	if errors.Is(err, binary.ErrNotELF) {
		return nil
	} else if err != nil {
		return err
	}
	if m.isProgram {
		p.isStatic, p.hasDebugInfo = id.Interpreter == "" && id.Soname == "", id.HasDWARF || id.DebugLink != ""
		if p.isGo, err = binary.IsGo(file); err != nil {
			return err
		}
	}
	isSystem, isAllocator := cLibrary.MatchString(m.name), false
	var goCode []timeline.Range
	err = binary.Functions(file, func(f binary.Function) {
		code := timeline.Bytes(m.Start+f.Offset-m.offset, int(f.Size))
		means, known := meanings[f.Name]
		switch {
		case !m.Holds(code.Start):
		case p.isGo && m.isProgram:
			goCode = p.addGoFunction(goCode, f.Name, code)
		case isContainerCode(f.Name):
			p.plain = append(p.plain, code)
		case known && m.isProgram && p.isStatic, isRustBookkeeping(f.Name):
			p.hooks = append(p.hooks, hook{meaning: means.hidden(), address: code.Start})
		case known && (isSystem || (means.allocates && f.Exported)):
			p.hooks = append(p.hooks, hook{means, code.Start, f.Name == "free" && m.name == "libc.so.6"})
			isAllocator = isAllocator || (f.Name == "malloc" && !m.isProgram)
		}
	})
	if p.isGo && m.isProgram {
		p.ignored = append(p.ignored, outside(goCode)...)
	} else if isSystem || isAllocator || wrapperLibrary.MatchString(m.name) {
		p.ignored = append(p.ignored, m.Range)
	}
	return err
}

// isContainerCode knows the parts of strings, maps and lists that are compiled into libstdc++, and so have no debug info.
func isContainerCode(symbol string) bool {
	return slices.ContainsFunc([]string{
		"_ZNSt7__cxx1112basic_string", "_ZNKSt7__cxx1112basic_string", "_ZNSt8__detail15_List_node_base", "_ZSt18_Rb_tree_", "_ZSt28_Rb_tree_", "_ZSt29_Rb_tree_",
	}, func(prefix string) bool { return strings.HasPrefix(symbol, prefix) })
}

// isRustBookkeeping knows the functions with which Rust lists each thread as it starts and ends.
// Their lock would put a thread that is quick before all that start later.
func isRustBookkeeping(symbol string) bool {
	return strings.Contains(symbol, "14stack_overflow") && rustBookkeeping.MatchString(symbol)
}

var (
	rustBookkeeping = regexp.MustCompile(`14stack_overflow(3imp12(make|drop)_handler|11thread_info\d+(set|delete)_current_info)`)

	goRuntime = regexp.MustCompile(`^(runtime[./]|internal/runtime/|[^.]*$)|\.abi0$`)
	// These are called, and not compiled in place, through a function value or for a pointer.
	goAtomic = regexp.MustCompile(`^sync/atomic\.(Add|And|CompareAndSwap|Or|Store|Swap)\w+(\.abi0)?$`)
)

// addGoFunction adds to the code that is watched. Assembly and C have no goroutine in r14.
func (p *program) addGoFunction(watched []timeline.Range, name string, code timeline.Range) []timeline.Range {
	if event := goEvents[name]; event != 0 {
		p.goHooks = append(p.goHooks, goHook{event, code.Start})
	} else if goAtomic.MatchString(name) {
		p.goHooks = append(p.goHooks, goHook{releases, code.Start})
	}
	const padding = 32
	if goRuntime.MatchString(name) || strings.HasPrefix(name, "sync.(*Pool)") {
		return watched
	}
	return append(watched, timeline.Range{Start: code.Start, End: (code.End + padding - 1) &^ (padding - 1)})
}

// outside returns all the addresses that some ranges do not hold.
func outside(ranges []timeline.Range) (rest []timeline.Range) {
	start := uint64(0)
	for _, r := range merged(ranges) {
		rest, start = append(rest, timeline.Range{Start: start, End: r.Start}), r.End
	}
	return append(rest, timeline.Range{Start: start, End: math.MaxUint64})
}

func merged(ranges []timeline.Range) (joined []timeline.Range) {
	slices.SortFunc(ranges, func(a, b timeline.Range) int { return cmp.Compare(a.Start, b.Start) })
	for _, r := range ranges {
		joined = appendRange(joined, r)
	}
	return joined
}

// tidy drops what came twice, as a function with two names does.
func (p *program) tidy() {
	if p.isGo {
		p.hooks, p.clones = nil, nil
	}
	slices.Sort(p.clones)
	slices.SortStableFunc(p.hooks, func(a, b hook) int { return cmp.Compare(a.address, b.address) })
	p.clones, p.ignored, p.plain = slices.Compact(p.clones), merged(p.ignored), merged(p.plain)
	p.hooks = slices.CompactFunc(p.hooks, func(a, b hook) bool { return a.address == b.address })
}
