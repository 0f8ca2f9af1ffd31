// Package flow makes the flow graph of a function from its machine code, and says which branches decide what runs.
package flow

import (
	"cmp"
	"slices"

	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/x86"
)

// Fate is the best that can become of a call, or of a function once it has reached a block.
type Fate int

// The fates, worst first.
const (
	FailsCheck Fate = iota // it reports a failed assertion, bounds check or stack check
	Ends                   // it exits, throws, panics or loops for ever
	Returns
)

// Program is what a graph needs to know beyond the function's own code.
type Program interface {
	// Read returns as much as is mapped of size bytes at an address.
	Read(address uint64, size int) ([]byte, error)
	// FateOf says what becomes of the call that ends some code.
	FateOf(code []x86.Instruction) (Fate, error)
}

// Block is instructions that are entered only at the first and left only at the last, apart from calls.
type Block struct {
	Code           []x86.Instruction
	Next, Previous []*Block
	Order          int // rises along every edge but those that close a loop
	Fate           Fate
	Leaves         bool // by a return or a tail call
	Unreached      bool // by any edge from the entry: an exception's handler, or padding

	stack stack
}

// Start returns the address of the first instruction.
func (b *Block) Start() uint64 { return b.Code[0].Address }

// Last returns the last instruction.
func (b *Block) Last() x86.Instruction { return b.Code[len(b.Code)-1] }

// Forks reports whether the block ends in a choice.
func (b *Block) Forks() bool { return len(b.Next) > 1 || (b.Leaves && len(b.Next) > 0) }

// Chooses is Forks for a choice of the program's own: a way that only reports a failed check does not count.
func (b *Block) Chooses() bool {
	ways := 0
	for _, next := range b.Next {
		if next.Fate != FailsCheck {
			ways++
		}
	}
	return ways > 1 || (b.Leaves && ways > 0)
}

// Graph is the flow graph of one function. It is not safe for concurrent use.
type Graph struct {
	Blocks []*Block // by address
	Entry  *Block
	// Body is the first instruction that a call runs only once: Go starts again after it has grown the stack.
	Body uint64

	ordered    []*Block
	dependence [Returns + 1]*dependence
	dominators []int
}

// Build makes the graph of a function. code holds all its parts, and starts with its entry.
func Build(code []x86.Instruction, program Program) (*Graph, error) {
	b := builder{
		program: program, entry: code[0].Address, tables: map[uint64][]uint64{}, stops: map[uint64]Fate{},
		code: slices.SortedFunc(slices.Values(code), func(x, y x86.Instruction) int { return cmp.Compare(x.Address, y.Address) }),
	}
	if err := b.readTables(); err != nil {
		return nil, err
	}
	starts := b.targets()
	if err := b.findStops(starts); err != nil {
		return nil, err
	}
	g := b.split(starts)
	b.link(g)
	g.dropStackChecks()
	g.linkComputedJumps()
	g.order()
	g.measureStack()
	g.spreadFates()
	return g, nil
}

// BlockAt returns the block that holds an address, or nil.
func (g *Graph) BlockAt(address uint64) *Block {
	at, _ := slices.BinarySearchFunc(g.Blocks, address+1, func(b *Block, end uint64) int { return cmp.Compare(b.Start(), end) })
	if at == 0 || address >= g.Blocks[at-1].Last().Next() {
		return nil
	}
	return g.Blocks[at-1]
}

// Firsts returns those of some addresses, given in order, that no other of them leads to but by going round a loop.
// An exception's handler has one only if the rest of the function has none.
func (g *Graph) Firsts(addresses []uint64) (firsts []uint64) {
	lowest := map[*Block]uint64{}
	for _, address := range slices.Backward(addresses) {
		lowest[g.BlockAt(address)] = address
	}
	passed := map[*Block]bool{}
	for _, b := range g.ordered {
		if b.Unreached && len(firsts) > 0 {
			break
		}
		led := slices.ContainsFunc(b.Previous, func(from *Block) bool { return passed[from] })
		address, holds := lowest[b]
		if passed[b] = led || holds; holds && !led {
			firsts = append(firsts, address)
		}
	}
	return firsts
}

type builder struct {
	program Program
	entry   uint64
	code    []x86.Instruction   // by address
	tables  map[uint64][]uint64 // where each indirect jump can lead
	stops   map[uint64]Fate     // the instructions that nothing follows
}

func (b *builder) isInstruction(address uint64) bool {
	_, found := slices.BinarySearchFunc(b.code, address, func(in x86.Instruction, address uint64) int { return cmp.Compare(in.Address, address) })
	return found
}

func (b *builder) targetsOf(in x86.Instruction) []uint64 {
	if target, direct := in.Target(); direct && in.Flow != x86.Call && b.isInstruction(target) {
		return []uint64{target}
	}
	return b.tables[in.Address]
}

func (b *builder) targets() map[uint64]bool {
	targets := map[uint64]bool{b.entry: true}
	for _, in := range b.code {
		for _, target := range b.targetsOf(in) {
			targets[target] = true
		}
	}
	return targets
}

func isTrap(in x86.Instruction) bool {
	return in.Mnemonic == "ud2" || in.Mnemonic == "hlt" || in.Mnemonic == "int3"
}

// findStops asks only about the calls that code of another path follows, or none. The others must return.
func (b *builder) findStops(targets map[uint64]bool) (err error) {
	for i, in := range b.code {
		if isTrap(in) {
			b.stops[in.Address] = FailsCheck
		}
		if in.Flow != x86.Call {
			continue
		}
		next := i + 1
		for next < len(b.code) && b.code[next].Mnemonic == "nop" && !targets[b.code[next].Address] {
			next++
		}
		last := next == len(b.code) || b.code[next].Address != b.code[next-1].Next() || isTrap(b.code[next])
		fate := Returns
		if last || targets[b.code[next].Address] || startsHandler(b.code[next]) {
			if fate, err = b.program.FateOf(b.code[:i+1]); err != nil {
				return err
			}
		}
		if last {
			fate = min(fate, Ends)
		}
		if fate != Returns {
			b.stops[in.Address] = fate
		}
	}
	return nil
}

// startsHandler reports whether an instruction could be the first of a landing pad, which saves the exception from rax.
func startsHandler(in x86.Instruction) bool {
	return in.Mnemonic == "endbr64" || (in.Mnemonic == "mov" && isRegister(in.Operands[1], rsp.RAX) && in.Operands[1].Size == 8)
}

func isRegister(o x86.Operand, register rsp.Register) bool {
	return o.Kind == x86.General && o.Register == int(register)
}

func (b *builder) split(starts map[uint64]bool) *Graph {
	g, first := &Graph{}, 0
	for i, in := range b.code {
		_, stops := b.stops[in.Address]
		if stops || (in.Flow != x86.Onward && in.Flow != x86.Call) || starts[in.Next()] || i+1 == len(b.code) || b.code[i+1].Address != in.Next() {
			g.Blocks, first = append(g.Blocks, &Block{Code: b.code[first : i+1], Fate: Ends}), i+1
		}
	}
	g.Entry, g.Body = g.BlockAt(b.entry), b.entry
	return g
}

func (b *builder) link(g *Graph) {
	for _, block := range g.Blocks {
		last := block.Last()
		if fate, stops := b.stops[last.Address]; stops {
			block.Fate = fate
			continue
		}
		if next := g.BlockAt(last.Next()); next != nil && last.Flow != x86.Jump && last.Flow != x86.Return {
			connect(block, next)
		}
		targets := b.targetsOf(last)
		for _, target := range targets {
			connect(block, g.BlockAt(target))
		}
		block.Leaves = len(targets) == 0 && last.Flow != x86.Onward && last.Flow != x86.Call
	}
}

func connect(from, to *Block) {
	if !slices.Contains(from.Next, to) {
		from.Next, to.Previous = append(from.Next, to), append(to.Previous, from)
	}
}

func disconnect(from, to *Block) {
	from.Next = slices.DeleteFunc(from.Next, func(b *Block) bool { return b == to })
	to.Previous = slices.DeleteFunc(to.Previous, func(b *Block) bool { return b == from })
}

// dropStackChecks cuts out the detour on which a Go function grows its stack and starts again.
func (g *Graph) dropStackChecks() {
	const goroutine, stackGuard = rsp.R8 + 6, 0x10
	checks := func(in x86.Instruction) bool {
		return in.Mnemonic == "cmp" && in.Operands[1].Kind == x86.Memory && in.Operands[1].Base == int(goroutine) && in.Operands[1].Displacement == stackGuard
	}
	// A function with a huge frame first tests for an overflow.
	for _, block := range []*Block{g.Entry, g.BlockAt(g.Entry.Last().Next())} {
		if block == nil || len(block.Next) != 2 || !slices.ContainsFunc(block.Code, checks) {
			continue
		}
		if detour := block.Next[1]; slices.Equal(detour.Next, []*Block{g.Entry}) {
			for _, from := range slices.Clone(detour.Previous) {
				disconnect(from, detour)
			}
			disconnect(detour, g.Entry)
			g.Body = block.Last().Next()
		}
	}
}

// linkComputedJumps lets a jump with no table, as in an interpreter, lead to any code that nothing else leads to.
// One that is made with the frame given up is a tail call.
func (g *Graph) linkComputedJumps() {
	g.order()
	g.measureStack()
	var orphans []*Block
	for _, block := range g.Blocks {
		if block != g.Entry && len(block.Previous) == 0 && !isTrap(block.Code[0]) {
			orphans = append(orphans, block)
		}
	}
	for _, block := range g.Blocks {
		last := block.Last()
		if _, direct := last.Target(); direct || last.Flow != x86.Jump || !block.Leaves || block.stackAt(last.Address).depth == 0 {
			continue
		}
		for _, orphan := range orphans {
			connect(block, orphan)
			block.Leaves = false
		}
	}
}

// order numbers the blocks in reverse postorder: those that the entry leads to, and then the rest.
func (g *Graph) order() {
	seen := map[*Block]bool{}
	var finished []*Block
	var visit func(*Block, bool)
	visit = func(b *Block, unreached bool) {
		if seen[b] {
			return
		}
		seen[b], b.Unreached = true, unreached
		for _, next := range b.Next {
			visit(next, unreached)
		}
		finished = append(finished, b)
	}
	visit(g.Entry, false)
	reached := len(finished)
	for _, b := range g.Blocks {
		visit(b, true)
	}
	slices.Reverse(finished[:reached])
	slices.Reverse(finished[reached:])
	for i, b := range finished {
		b.Order = i
	}
	g.ordered = finished
}

func (g *Graph) spreadFates() {
	for _, b := range g.Blocks {
		if b.Leaves {
			b.Fate = Returns
		} else if len(b.Next) > 0 && !slices.ContainsFunc(b.Next, func(next *Block) bool { return next.Order <= b.Order }) {
			b.Fate = FailsCheck
		}
	}
	for changed := true; changed; {
		changed = false
		for _, b := range slices.Backward(g.ordered) {
			for _, next := range b.Next {
				if next.Fate > b.Fate {
					b.Fate, changed = next.Fate, true
				}
			}
		}
	}
}

// Comparison returns the instruction that sets the flags for a block's branch, if the way back to it is certain.
func (b *Block) Comparison() (x86.Instruction, bool) {
	tests := b.Last().Tests
	for block := b; ; block = block.Previous[0] {
		for _, in := range slices.Backward(block.Code) {
			if in.Changes&tests != 0 || in.Flow == x86.Call {
				return in, in.Flow != x86.Call
			}
		}
		if len(block.Previous) != 1 || block.Previous[0].Order >= block.Order {
			return x86.Instruction{}, false
		}
	}
}
