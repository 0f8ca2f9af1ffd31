package gdb

import (
	"context"
)

// Extent returns the start and end of each part of the function around an address, that of its entry first.
// There are none if it has no symbol.
func (s Scripts) Extent(ctx context.Context, address uint64) ([][2]uint64, error) {
	return Run[[][2]uint64](ctx, s, "code.extent", map[string]uint64{"address": address})
}

// LineStart returns where the row of the line table that holds an address begins, or 0.
func (s Scripts) LineStart(ctx context.Context, address uint64) (uint64, error) {
	return Run[uint64](ctx, s, "code.line_start", map[string]uint64{"address": address})
}

// SymbolAt returns the symbol that starts at an address, such as memcpy@plt, or "".
func (s Scripts) SymbolAt(ctx context.Context, address uint64) (string, error) {
	return Run[string](ctx, s, "code.symbol_at", map[string]uint64{"address": address})
}

// Functions returns the entry address of each of the named functions that exists.
func (s Scripts) Functions(ctx context.Context, names ...string) (map[string]uint64, error) {
	return Run[map[string]uint64](ctx, s, "code.functions", map[string][]string{"names": names})
}

// MainName returns the name of the program's main function, in its own language.
func (s Scripts) MainName(ctx context.Context) (string, error) {
	return Run[string](ctx, s, "code.main_name", none{})
}

// PlaceOf returns the place of an address in the code, with no regard to the stack.
func (s Scripts) PlaceOf(ctx context.Context, address uint64) (Frame, error) {
	return Run[Frame](ctx, s, "code.place_of", map[string]uint64{"address": address})
}

// NameOf returns the global or the variable on the stack that holds some bytes, down to the member, or "".
func (s Scripts) NameOf(ctx context.Context, address uint64, size int) (string, error) {
	return Run[string](ctx, s, "names.name_of", map[string]uint64{"address": address, "size": uint64(size)})
}

// GlobalAt returns the global that holds an address, or "".
func (s Scripts) GlobalAt(ctx context.Context, address uint64) (string, error) {
	return Run[string](ctx, s, "names.global_name", map[string]uint64{"address": address, "size": 1})
}

// ReadOnly reports whether an address is among the literals and constants of the program or a library.
func (s Scripts) ReadOnly(ctx context.Context, address uint64) (bool, error) {
	return Run[bool](ctx, s, "names.is_read_only", map[string]uint64{"address": address})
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
func (s Scripts) TellingPart(ctx context.Context, expression string) (Part, error) {
	return Run[Part](ctx, s, "parts.telling_part", map[string]string{"expression": expression})
}

// DifferingPart returns an expression for the first part in which one value differs from another, which may be all of it.
// expected may be empty. The result is empty if the selected frame has no actual in memory.
func (s Scripts) DifferingPart(ctx context.Context, actual, expected string) (string, error) {
	return Run[string](ctx, s, "differences.differing_part", map[string]string{"actual": actual, "expected": expected})
}

// MemberOffset returns where a member lies in a struct, or -1 if the debug info has no such thing.
func (s Scripts) MemberOffset(ctx context.Context, structure, member string) (int, error) {
	return Run[int](ctx, s, "parts.member_offset", map[string]string{"structure": structure, "member": member})
}

// PointedTo returns the address that a pointer, reference or container refers to, or else that of the object itself.
func (s Scripts) PointedTo(ctx context.Context, expression string) (uint64, error) {
	return Run[uint64](ctx, s, "parts.target_of", map[string]string{"expression": expression})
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
func (s Scripts) CallAt(ctx context.Context, level int, withLines bool) (Call, error) {
	return Run[Call](ctx, s, "calls.call_at", struct {
		Level     int  `json:"level"`
		WithLines bool `json:"with_lines"`
	}{level, withLines})
}

// OwnerOf returns the level of the selected thread's frame that holds an address, or -1.
func (s Scripts) OwnerOf(ctx context.Context, address uint64) (int, error) {
	return Run[int](ctx, s, "calls.owner_of", map[string]uint64{"address": address})
}

// ReturnValue shows what the function with an entry address has just returned. firstArgument is rdi at its start.
func (s Scripts) ReturnValue(ctx context.Context, entry, firstArgument uint64) (string, error) {
	return Run[string](ctx, s, "calls.return_value", map[string]uint64{"entry": entry, "first_argument": firstArgument})
}

// Shortcut is how to get a simple value without gdb.
type Shortcut struct {
	Name string
	Kind string   // "signed", "unsigned", "bool", "pointer" or "reference"
	Size int      // in bytes
	Code []string // gdb's agent expression, one instruction each; empty if only gdb can show the value
}

// Shortcuts returns the selected frame's arguments, or else the expressions. They hold only at this address.
func (s Scripts) Shortcuts(ctx context.Context, arguments bool, expressions []string) ([]Shortcut, error) {
	return Run[[]Shortcut](ctx, s, "calls.shortcuts", struct {
		Arguments   bool     `json:"arguments"`
		Expressions []string `json:"expressions"`
	}{arguments, append([]string{}, expressions...)})
}
