package routine

import "slices"

// Copies sorts the statements of one line, and its branches, into the copies that the compiler made of it. Two pieces are
// of one copy if one cannot run without the other, as with the start, the test and the increment of a for loop.
func (f *Function) Copies(line Row, statements []uint64) (copies [][]uint64) {
	pieces := slices.Clone(statements)
	for _, block := range f.Blocks {
		if last := block.Last().Address; !f.Optimised && block.Chooses() && f.RowAt(last).SameLine(line) {
			pieces = append(pieces, last)
		}
	}
	for _, address := range pieces {
		joined := []uint64{address}
		copies = slices.DeleteFunc(copies, func(others []uint64) bool {
			same := f.scopeOf(line, others[0]) == f.scopeOf(line, address) &&
				slices.ContainsFunc(others, func(other uint64) bool { return f.needs(other, address) || f.needs(address, other) })
			if same {
				joined = append(joined, others...)
			}
			return same
		})
		copies = append(copies, joined)
	}
	return copies
}

// needs reports whether a runs only if b has, or will. A handler's copy of a line only tidies up after it.
func (f *Function) needs(a, b uint64) bool {
	for block := f.Join(f.BlockAt(a)); block != nil; block = f.Join(block) {
		if block == f.BlockAt(b) {
			return true
		}
	}
	return f.leadsTo(b, a) || f.BlockAt(a).Unreached
}

// scopeOf returns the copy of a line's function that a statement is in. It may start at an instruction of a function that the line calls.
func (f *Function) scopeOf(line Row, address uint64) int {
	own := slices.IndexFunc(f.Rows, line.SameLine)
	if own < 0 || f.Rows[own].Scope < 0 {
		return 0
	}
	for scope := f.RowAt(address).Scope; scope > 0; scope = f.Scopes[scope].Parent {
		if f.Scopes[scope].Function == f.Scopes[f.Rows[own].Scope].Function {
			return scope
		}
	}
	return 0
}

// leadsTo reports whether every way to b passes a.
func (f *Function) leadsTo(a, b uint64) bool {
	if from, to := f.BlockAt(a), f.BlockAt(b); from != to {
		return f.Dominates(from, to)
	}
	return a <= b
}

// InlinedEntries returns the scopes that begin at each address, outermost first.
// A scope begins at those of its statements that no other of them must run before.
func (f *Function) InlinedEntries() map[uint64][]int {
	entries, heads := map[uint64][]int{}, make([][]uint64, len(f.Scopes))
	statements := slices.Clone(f.Statements)
	slices.SortStableFunc(statements, func(a, b uint64) int { return f.BlockAt(a).Order - f.BlockAt(b).Order })
	for _, address := range statements {
		for scope := f.RowAt(address).Scope; scope > 0; scope = f.Scopes[scope].Parent {
			handler := f.BlockAt(address).Unreached && len(heads[scope]) > 0
			if !handler && !slices.ContainsFunc(heads[scope], func(head uint64) bool { return f.leadsTo(head, address) }) {
				heads[scope], entries[address] = append(heads[scope], address), slices.Insert(entries[address], 0, scope)
			}
		}
	}
	return entries
}
