// Package routine joins a function's flow graph to its source, and tells one call of it from all others on the timeline.
package routine

import (
	"cmp"
	"slices"

	"github.com/rrscope/rrscope/app/internal/flow"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/app/x86"
)

// Scope is a real function, or one copy of a function of the user's that was inlined into it.
type Scope struct {
	Function string
	Parent   int // -1 for the real function
	// Where it was called, or for the real function where it is declared.
	File string
	Line int
}

// Row is a line of one scope. Inlined library code counts as the line that called it.
type Row struct {
	Scope int // -1 without debug info
	File  string
	Line  int
	User  bool
}

// Listing says where instructions came from.
type Listing struct {
	Scopes     []Scope // the real function first
	Rows       []Row
	RowOf      []int    `json:"row_of"` // for each instruction
	Statements []uint64 // the instructions that start a line, or a piece of one
	Ready      uint64   // the instruction from which its arguments can be read
	Optimised  bool
}

// Function is a function's code and source.
type Function struct {
	*flow.Graph
	Listing
	Code []x86.Instruction // by address
}

// Name returns the real function's name, or "" without debug info.
func (f *Function) Name() string {
	if len(f.Scopes) == 0 {
		return ""
	}
	return f.Scopes[0].Function
}

// Heading returns where the real function is declared.
func (f *Function) Heading() view.Place {
	return f.PlaceOf(Row{File: f.Scopes[0].File, Line: cmp.Or(f.Scopes[0].Line, f.RowAt(f.Body).Line)})
}

func (f *Function) indexOf(address uint64) int {
	at, _ := slices.BinarySearchFunc(f.Code, address+1, func(in x86.Instruction, end uint64) int { return cmp.Compare(in.Address, end) })
	return max(at-1, 0)
}

// InstructionAt returns the instruction that holds an address.
func (f *Function) InstructionAt(address uint64) x86.Instruction { return f.Code[f.indexOf(address)] }

// RowAt returns the line that an address is part of.
func (f *Function) RowAt(address uint64) Row { return f.Rows[f.RowOf[f.indexOf(address)]] }

// PlaceAt returns the place of an address.
func (f *Function) PlaceAt(address uint64) view.Place { return f.PlaceOf(f.RowAt(address)) }

// PlaceOf returns the place of a row.
func (f *Function) PlaceOf(row Row) view.Place {
	place := view.Place{File: view.Text(row.File), Line: view.Number(row.Line)}
	if row.Scope >= 0 {
		place.Function = view.Text(view.Shorten(f.Scopes[row.Scope].Function, 300))
	}
	return place
}

// StartsStatement reports whether an instruction starts a line, or a piece of one.
func (f *Function) StartsStatement(address uint64) bool {
	_, found := slices.BinarySearch(f.Statements, address)
	return found
}

// SameLine reports whether two rows are one line of source.
func (r Row) SameLine(other Row) bool { return r.File == other.File && r.Line == other.Line }

// LinesAfter returns the first other lines that the ways from a block lead to, nearest first.
func (f *Function) LinesAfter(line Row, from *flow.Block) (lines []Row) {
	queue := []*flow.Block{from}
	for i := 0; i < len(queue); i++ {
		at := slices.IndexFunc(queue[i].Code, func(in x86.Instruction) bool {
			row := f.RowAt(in.Address)
			// A compiler may put off the prologue until a path needs it.
			return f.StartsStatement(in.Address) && !row.SameLine(line) && (row.Scope != 0 || row.Line != f.Scopes[0].Line)
		})
		if at >= 0 {
			lines = append(lines, f.RowAt(queue[i].Code[at].Address))
			continue
		}
		for _, next := range queue[i].Next {
			if !slices.Contains(queue, next) {
				queue = append(queue, next)
			}
		}
	}
	return lines
}
