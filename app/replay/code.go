package replay

import (
	"context"
	"fmt"
	"maps"

	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/x86"
)

type disassembled struct {
	Address uint64
	Length  int
	Text    string
}

func (r *Replay) disassemble(ctx context.Context, function string, address uint64) ([]x86.Instruction, error) {
	lines, err := call[[]disassembled](ctx, r, function, map[string]uint64{"address": address})
	instructions := make([]x86.Instruction, len(lines))
	for i, line := range lines {
		instructions[i] = x86.Parse(line.Address, line.Length, line.Text)
	}
	return instructions, err
}

// InstructionsAt returns the instruction at an address, and some of those after it.
func (r *Replay) InstructionsAt(ctx context.Context, address uint64) ([]x86.Instruction, error) {
	return r.disassemble(ctx, "code.starting_at", address)
}

// InstructionsBefore returns instructions that end exactly at an address. There may be none.
func (r *Replay) InstructionsBefore(ctx context.Context, address uint64) ([]x86.Instruction, error) {
	return r.disassemble(ctx, "code.ending_at", address)
}

// FunctionCode returns the instructions of the function around an address, its entry first.
// There are none if it has no symbol or is very large.
func (r *Replay) FunctionCode(ctx context.Context, address uint64) ([]x86.Instruction, error) {
	return r.disassemble(ctx, "code.function_around", address)
}

// Functions returns the entry address of each of the named functions that exists.
func (r *Replay) Functions(ctx context.Context, names ...string) (map[string]uint64, error) {
	return call[map[string]uint64](ctx, r, "code.functions", map[string][]string{"names": names})
}

// MainName returns the name of the program's main function, in its own language.
func (r *Replay) MainName(ctx context.Context) (string, error) {
	return call[string](ctx, r, "code.main_name", none{})
}

// PlaceOf returns the place of an address in the code, with no regard to the stack.
func (r *Replay) PlaceOf(ctx context.Context, address uint64) (Frame, error) {
	return call[Frame](ctx, r, "code.place_of", map[string]uint64{"address": address})
}

// NameOf returns the global or the variable on the stack that holds some bytes, down to the member, or "".
func (r *Replay) NameOf(ctx context.Context, address uint64, size int) (string, error) {
	return call[string](ctx, r, "names.name_of", map[string]uint64{"address": address, "size": uint64(size)})
}

// GlobalAt returns the global that holds an address, or "".
func (r *Replay) GlobalAt(ctx context.Context, address uint64) (string, error) {
	return call[string](ctx, r, "names.global_name", map[string]uint64{"address": address, "size": 1})
}

// ReadOnly reports whether an address is among the literals and constants of the program or a library.
func (r *Replay) ReadOnly(ctx context.Context, address uint64) (bool, error) {
	return call[bool](ctx, r, "names.is_read_only", map[string]uint64{"address": address})
}

// Part is the bytes that stand for a value.
type Part struct {
	Address  uint64
	Size     int    // 0 if the whole value stands for itself
	Label    string // such as "its first character"
	FirstBit int    `json:"first_bit"`
	Bits     int    // 0 unless the value is a bit-field
	Signed   bool
}

// TellingPart returns the bits of a bit-field, the start of a string's text, or the tag of a Rust enum.
func (r *Replay) TellingPart(ctx context.Context, expression string) (Part, error) {
	return call[Part](ctx, r, "parts.telling_part", map[string]string{"expression": expression})
}

// DifferingPart returns an expression for the first part in which one value differs from another, which may be all of it.
// expected may be empty. The result is empty if the selected frame has no actual in memory.
func (r *Replay) DifferingPart(ctx context.Context, actual, expected string) (string, error) {
	return call[string](ctx, r, "differences.differing_part", map[string]string{"actual": actual, "expected": expected})
}

// MemberOffset returns where a member lies in a struct, or -1 if the debug info has no such thing.
func (r *Replay) MemberOffset(ctx context.Context, structure, member string) (int, error) {
	return call[int](ctx, r, "parts.member_offset", map[string]string{"structure": structure, "member": member})
}

// PointedTo returns the address that a pointer, reference or container refers to, or else that of the object itself.
func (r *Replay) PointedTo(ctx context.Context, expression string) (uint64, error) {
	return call[uint64](ctx, r, "parts.target_of", map[string]string{"expression": expression})
}

// Call is one running call of a function.
type Call struct {
	Frame
	Entry   uint64         // the function's first instruction; 0 without debug info
	Base    uint64         // the stack pointer once it has returned
	Return  uint64         `json:"return_to"` // where it returns to
	Inlined bool           // the frame asked about is inlined into this call
	Lines   map[uint64]int // the line that starts at each address, if asked for
	// NoPrologue is set with Lines if the function's first statement starts at Entry, as in optimised code.
	NoPrologue bool `json:"no_prologue"`
}

// CallAt describes the call that a frame of the selected thread belongs to.
func (r *Replay) CallAt(ctx context.Context, level int, withLines bool) (Call, error) {
	return call[Call](ctx, r, "calls.call_at", struct {
		Level     int  `json:"level"`
		WithLines bool `json:"with_lines"`
	}{level, withLines})
}

// OwnerOf returns the level of the selected thread's frame that holds an address, or -1.
func (r *Replay) OwnerOf(ctx context.Context, address uint64) (int, error) {
	return call[int](ctx, r, "calls.owner_of", map[string]uint64{"address": address})
}

// ReturnValue shows what the function with an entry address has just returned. firstArgument is rdi at its start.
func (r *Replay) ReturnValue(ctx context.Context, entry, firstArgument uint64) (string, error) {
	return call[string](ctx, r, "calls.return_value", map[string]uint64{"entry": entry, "first_argument": firstArgument})
}

// Shortcut is how to get a simple value without gdb.
type Shortcut struct {
	Name string
	Kind string   // "signed", "unsigned", "bool", "pointer" or "reference"
	Size int      // in bytes
	Code []string // gdb's agent expression, one instruction each; empty if only gdb can show the value
}

// Shortcuts returns the selected frame's arguments, or else the expressions. They hold only at this address.
func (r *Replay) Shortcuts(ctx context.Context, arguments bool, expressions []string) ([]Shortcut, error) {
	return call[[]Shortcut](ctx, r, "calls.shortcuts", struct {
		Arguments   bool     `json:"arguments"`
		Expressions []string `json:"expressions"`
	}{arguments, append([]string{}, expressions...)})
}

// Sites are the traps that gdb needs for a breakpoint.
type Sites struct {
	Hits      rsp.Traps // with their conditions, where gdb could compile them
	Libraries rsp.Traps // reached when libraries come and go: then call Adopt and Sites again
}

// Sites returns the traps for the breakpoint with a number, which must be gdb's only one.
func (r *Replay) Sites(ctx context.Context, number int) (Sites, error) {
	if err := r.Adopt(ctx); err != nil {
		return Sites{}, err
	}
	if err := r.resumeInPlace(ctx); err != nil {
		return Sites{}, err
	}
	addresses, err := call[[]uint64](ctx, r, "breakpoints.addresses", map[string]int{"number": number})
	sites := Sites{Hits: rsp.Traps{}, Libraries: maps.Clone(r.loaderTraps)}
	for _, address := range addresses {
		trap := rsp.At(address)
		sites.Hits[trap] = r.proxy.inserted[trap]
		delete(sites.Libraries, trap)
	}
	return sites, err
}

// WithBreakpoint runs work with a breakpoint set in gdb. The location may be in a library that is not loaded yet.
func (r *Replay) WithBreakpoint(ctx context.Context, location, condition string, work func(number int) error) error {
	entry, err := r.InsertBreakpoint(ctx, location, condition, false)
	if err != nil {
		return err
	}
	number := entry.Int("number")
	defer func() {
		if _, err := r.timed(context.WithoutCancel(ctx), fmt.Sprint("-break-delete ", number)); err != nil {
			r.Discard()
		}
	}()
	return work(number)
}

// SameLibraries tells the replay that no library has come or gone since gdb last
// looked, which spares gdb a check.
func (r *Replay) SameLibraries(here Position) { r.seen.event = here.Event }
