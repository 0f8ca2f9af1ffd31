package compare

import (
	"context"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/x86"
)

// This file finds the lines that a failure depends on: a backward dynamic slice over a tape.
//
// A value's way from one line to another costs one. A line more often makes a value wrong than
// chooses the wrong place or time for it, so the other kinds of dependence cost more.
const (
	indexCost    = 1
	pointerCost  = 3
	controlCost  = 1
	callCost     = 2
	argumentCost = 1
	// These two are a loose slice's: for what ran before a needed step, and for each branch in between.
	omissionCost = 2
	earlierCost  = 1
)

// strictness is whether a slice holds only what the failure depends on.
type strictness int

const (
	strict strictness = iota
	// A value is wrong too if code that should have changed it did not run, and no dependence leads
	// there. So a loose slice also takes in whatever ran before a needed step, the nearer the later.
	loose
)

// seeds is what a slice starts from.
type seeds struct {
	memory []x86.Location
	last   bool // the tape's last instruction, which may not have run
}

type slicer struct {
	*tape
	strictness
	controls controls
	memory   demands
	threads  map[uint16]*registers
	tasks    map[uint32]*task

	regs   *registers // of the step in hand
	task   *task
	signed map[uint64]bool // the addresses that a needed step has read a signed number from
	copied []demand
}

// task is the user's calls that a thread or a goroutine is in.
type task struct {
	calls  []call
	callee demand // on what the next call of the user's, going backwards, did
	// chosen is on a constant that a library gave, such as the false of a comparison. The branch before it is taken to have decided that.
	chosen demand
}

type call struct {
	function *function
	wanted   demand
	branches map[uint64]demand
	earlier  demand // a loose slice's, on its next step going backwards
}

// slice fills in one tally of each of a tape's instructions. The strict one must come first.
func slice(ctx context.Context, whole tape, controls controls, from seeds, how strictness) error {
	t := &whole // stepping back uses it up
	s := &slicer{
		tape: t, strictness: how, controls: controls, memory: demands{pages: map[uint64]*[pageSize]demand{}},
		threads: map[uint16]*registers{}, tasks: map[uint32]*task{}, signed: map[uint64]bool{},
	}
	s.numberLines()
	for _, l := range from.memory {
		s.want(l, direct)
	}
	var before step
	var reporting *piece // the line whose call reported the failure, while its arguments are worked out
	for count := 0; len(t.words) > 0; count++ {
		now, seed := t.pop(), demand(0)
		if count%(1<<16) == 0 && ctx.Err() != nil {
			return ctx.Err()
		} else if count == 0 && from.last {
			if seed = direct; now.Flow == x86.Call {
				reporting = now.piece
			}
		}
		if now.instruction == nil {
			s.take(x86.Location{Kind: x86.Memory, Start: now.addresses[0], Size: int(now.addresses[1] - now.addresses[0])}, true)
			continue
		}
		if reporting != nil && now.piece != nil && now.piece.function == reporting.function {
			if now.piece.line != reporting.line {
				reporting = nil
			} else if seed == 0 {
				seed = direct.further(argumentCost)
			}
		}
		if s.regs == nil || now.thread != before.thread || now.task != before.task {
			s.regs, s.task, before = entryOf(s.threads, now.thread), entryOf(s.tasks, now.task), now
		}
		if err := s.undo(now, seed); err != nil {
			return err
		}
	}
	return nil
}

func entryOf[K comparable, V any](m map[K]*V, key K) *V {
	if m[key] == nil {
		m[key] = new(V)
	}
	return m[key]
}

func (s *slicer) numberLines() {
	numbers := map[line]uint32{}
	for i, p := range s.coverage.order {
		numbers[p.line] = uint32(i + 1)
	}
	for _, in := range s.instructions[1:] {
		if in.piece != nil {
			in.line = numbers[in.piece.line]
		}
	}
}

// undo passes the demands on what a step did to what it used.
func (s *slicer) undo(now step, d demand) (err error) {
	var in *call
	if now.piece != nil {
		in = s.task.within(now)
		d, s.task.chosen = nearer(d, s.takeControl(now, in)), 0
		now.tallies[s.strictness].runs++
	} else if now.Flow == x86.Branch {
		d, s.task.chosen = nearer(d, s.task.chosen), 0
	}
	used := now.addresses[:0]
	for _, operand := range now.Inputs() {
		if operand.Kind == x86.Memory {
			used = now.addresses[:len(used)+1]
		}
	}
	if d = nearer(d, s.takeOutputs(now, now.addresses[len(used):])); d != 0 {
		hop := 0
		if !now.passesOn() {
			hop, err = s.include(now, in, d)
		}
		s.wantInputs(now, used, d, hop)
	}
	if now.piece == nil {
		return err
	} else if s.strictness == loose {
		s.wantEarlier(now, in, used, d)
	}
	if now.Address == now.piece.function.Entry {
		s.task.callee, s.task.calls = in.wanted.further(callCost), s.task.calls[:len(s.task.calls)-1]
	}
	return err
}

// wantEarlier takes in a step for having run before a needed one, if it was not needed itself. It follows only a branch's inputs.
func (s *slicer) wantEarlier(now step, in *call, used []uint64, needed demand) {
	if d := in.earlier; needed == 0 && d != 0 && !now.passesOn() {
		now.tallies[loose].count(now.deeds&^doubtful, d.distance())
		if now.Flow == x86.Branch {
			s.wantInputs(now, used, d.through(now.line), 0)
		}
	}
	if in.earlier = nearer(in.earlier, needed.further(omissionCost)); now.Flow == x86.Branch {
		in.earlier = in.earlier.further(earlierCost)
	}
}

// passesOn reports whether a step only saves a register or an argument, which is no doing of its line's.
func (s step) passesOn() bool {
	return s.copies && (s.Mnemonic == "push" || s.Mnemonic == "pop" || (s.piece != nil && s.piece.line == s.piece.function.header()))
}

func (in *instruction) isConstant() bool {
	return in.clears || (in.Mnemonic == "mov" && in.Operands[1].Kind == x86.Immediate)
}

// within returns the call that a step of the user's is part of. Calls end in more ways than by returning, so it goes by their functions.
func (t *task) within(now step) *call {
	if now.Flow != x86.Return {
		for i := len(t.calls) - 1; i >= 0; i-- {
			if t.calls[i].function == now.piece.function {
				t.calls = t.calls[:i+1]
				return &t.calls[i]
			}
		}
	}
	callee := call{function: now.piece.function}
	if len(t.calls) > 0 {
		callee.earlier = t.calls[len(t.calls)-1].earlier
	}
	t.calls = append(t.calls, callee)
	return &t.calls[len(t.calls)-1]
}

func (s *slicer) takeControl(now step, in *call) (d demand) {
	if now.Flow == x86.Call {
		d = s.task.callee
	} else if now.Flow != x86.Onward && in.branches != nil {
		d = in.branches[now.Address]
		delete(in.branches, now.Address)
	}
	s.task.callee = 0
	return d
}

// include notes that the failure depends on a step, and so on what decided that it ran. It returns what the step adds to the distance.
func (s *slicer) include(now step, in *call, d demand) (hop int, err error) {
	if now.piece == nil {
		if s.task.callee = nearer(s.task.callee, d); now.isConstant() {
			s.task.chosen = nearer(s.task.chosen, d.further(controlCost))
		}
		return 0, nil
	}
	if d.line() != now.line {
		hop = 1
	}
	d = d.further(hop).through(now.line)
	now.tallies[s.strictness].count(s.settle(now), d.distance())
	if !now.decided && s.strictness == strict { // each function costs a flow graph
		now.deciders, err = s.controls(now.piece.function, now.Address)
		now.decided = true
	}
	if in.wanted = nearer(in.wanted, d); in.branches == nil && len(now.deciders) > 0 {
		in.branches = map[uint64]demand{}
	}
	for _, branch := range now.deciders {
		in.branches[branch] = nearer(in.branches[branch], d.further(controlCost))
	}
	return hop, err
}

// settle decides whether the store of a number that fits only without a sign lost anything: it did if it was read with one.
func (s *slicer) settle(now step) deeds {
	if len(now.addresses) != 1 {
		return now.deeds &^ doubtful
	}
	address := now.addresses[0]
	if strings.HasPrefix(now.Mnemonic, "movsx") {
		s.signed[address] = true
	} else if now.narrows.Kind == x86.General && now.narrows.Size > 0 && s.signed[address] {
		if delete(s.signed, address); now.deeds&doubtful != 0 {
			return lost
		}
	}
	return now.deeds &^ doubtful
}

func (s *slicer) takeOutputs(now step, addresses []uint64) demand {
	d := s.regs.takeFlags(now.Changes)
	s.copied = s.copied[:0]
	for i, operand := range now.Outputs() {
		l := operand.Location
		if l.Kind == x86.Memory {
			l.Start, l.Size, addresses = addresses[0], l.Size*int(min(now.turns, 1<<24)), addresses[1:]
		}
		whole := l
		if l.Kind == x86.General && l.Size == 4 {
			whole.Size = 8
		} else if l.Kind == x86.Vector && l.Size >= 16 {
			whole.Size = vectorSize
		}
		if now.copies && i == 0 && s.take(l, false) != 0 {
			s.copied = s.appendDemands(s.copied, l)
		}
		d = nearer(d, s.take(whole, !now.partial))
	}
	return d
}

func (s *slicer) wantInputs(now step, addresses []uint64, d demand, hop int) {
	onward := func(d demand) demand {
		if d == 0 || hop == 0 {
			return d
		}
		return d.further(hop).through(now.line)
	}
	d = onward(d)
	s.regs.wantFlags(now.Tests, d)
	for i, operand := range now.Inputs() {
		l := operand.Location
		if l.Kind == x86.Memory {
			l.Start, l.Size, addresses = addresses[0], l.Size*int(min(now.turns, 1<<24)), addresses[1:]
		}
		switch {
		case now.clears || (l.Kind == x86.General && now.isStack(l.Register)):
		case i == 0 && len(s.copied) > 0:
			for offset, each := range s.copied {
				s.want(x86.Location{Kind: l.Kind, Register: l.Register, Start: l.Start + uint64(offset), Size: 1}, onward(each))
			}
		default:
			s.want(l, d)
		}
	}
	s.wantAddresses(now, now.Inputs(), d)
	if now.piece != nil { // where a library puts text depends on all that it has printed before
		s.wantAddresses(now, now.Outputs(), d)
	}
}

func (s *slicer) wantAddresses(now step, operands []x86.Operand, d demand) {
	for _, operand := range operands {
		if operand.Kind != x86.Memory {
			continue
		}
		if operand.Base >= 0 && !now.isStack(operand.Base) {
			s.want(x86.Location{Kind: x86.General, Register: operand.Base, Size: 8}, d.further(pointerCost))
		}
		if operand.Index >= 0 {
			s.want(x86.Location{Kind: x86.General, Register: operand.Index, Size: 8}, d.further(indexCost))
		}
	}
}

// isStack reports whether a register only says where the frame is. Through it, everything would depend on every call.
func (s step) isStack(register int) bool {
	return register == int(rsp.RSP) || (register == int(rsp.RBP) && s.framed)
}

// take returns the nearest demand on some bytes, and may drop them all.
func (s *slicer) take(l x86.Location, drop bool) (best demand) {
	s.visit(l, false, func(run []demand, _ uint64) {
		for _, d := range run {
			best = nearer(best, d)
		}
		if drop {
			clear(run)
		}
	})
	return best
}

func (s *slicer) want(l x86.Location, d demand) {
	if d == 0 {
		return
	}
	s.visit(l, true, func(run []demand, _ uint64) {
		for i := range run {
			run[i] = nearer(run[i], d)
		}
	})
}

func (s *slicer) appendDemands(list []demand, l x86.Location) []demand {
	s.visit(l, false, func(run []demand, size uint64) {
		at := len(list)
		list = slices.Grow(list, int(size))[:at+int(size)]
		clear(list[at+copy(list[at:], run):])
	})
	return list
}

// visit hands over the demands on some bytes in runs. A run with no demand may be nil.
func (s *slicer) visit(l x86.Location, create bool, each func(run []demand, size uint64)) {
	if l.Kind != x86.Memory {
		each(s.regs.of(l), uint64(l.Size))
		return
	}
	for at, left := l.Start, uint64(l.Size); left > 0; {
		run, size := s.memory.run(at, left, create)
		each(run, size)
		at, left = at+size, left-size
	}
}
