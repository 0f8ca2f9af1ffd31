package routine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/gdb"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/app/x86"
)

// Owner is the real function that an address is part of.
type Owner struct {
	Function  string // without debug info, the symbol that starts there, if any
	Library   string
	Entry     uint64
	Described bool // by debug info
	User      bool
}

// Owners returns the functions of some addresses.
func (l *Loader) Owners(addresses []uint64) ([]Owner, error) {
	return gdb.Run[[]Owner](l.Ctx, l.Scripts, "routines.owners", map[string][]uint64{"addresses": addresses})
}

func (l *Loader) ownerOf(address uint64) (Owner, error) {
	owners, err := l.Owners([]uint64{address})
	if err != nil {
		return Owner{}, err
	}
	return owners[0], nil
}

// CalledBy names the function that an instruction calls directly or through the global offset table, or returns "".
func (l *Loader) CalledBy(in x86.Instruction) (Owner, error) {
	target, slot := calledBy([]x86.Instruction{in})
	if target == 0 {
		return Owner{}, nil
	} else if !slot {
		return l.Callee(target, nil, 0)
	}
	named, err := l.ownerOf(target)
	if err != nil {
		return named, err
	}
	if target, err = l.Word(target); err != nil {
		return named, err
	}
	owner, err := l.Callee(target, nil, 0)
	if name, _, _ := strings.Cut(named.Function, "@"); !owner.Described && name != "" {
		owner.Function = name
	}
	return owner, err
}

// Callee returns the function that a call of an address ends up in, past the loader's stubs and C++'s thunks.
// The calling instruction, if its function is given, may name one that has no symbol.
func (l *Loader) Callee(target uint64, caller *Function, from uint64) (owner Owner, err error) {
	const mostStubs = 3
	name := ""
	for range mostStubs {
		if owner, err = l.ownerOf(target); err != nil || (owner.Described && !strings.Contains(owner.Function, "thunk to ")) {
			return owner, err
		}
		own, _, _ := strings.Cut(owner.Function, "@")
		if !strings.HasPrefix(own, "*ABS*") {
			name = cmp.Or(name, own)
		}
		next, err := l.pastStub(target)
		if err != nil {
			return owner, err
		} else if next == 0 {
			break
		}
		target = next
	}
	if name == "" && caller != nil && from != 0 {
		called, err := l.CalledName(l.Ctx, caller.InstructionAt(from))
		if name, _, _ = strings.Cut(called, "@"); err != nil {
			return owner, err
		}
	}
	owner.Function = cmp.Or(name, strings.TrimSpace(owner.Library+" "+view.Hex(target)))
	return owner, nil
}

// pastStub returns where the code at an address jumps to straight away, or 0.
func (l *Loader) pastStub(address uint64) (uint64, error) {
	const stubLength = 3
	code, err := l.Code(address, address+32)
	at := slices.IndexFunc(code, func(in x86.Instruction) bool { return in.Flow != x86.Onward })
	if err != nil || at < 0 || at >= stubLength || code[at].Flow != x86.Jump {
		return 0, err
	}
	target, slot := calledBy(code[:at+1])
	if slot {
		return l.Word(target)
	}
	return target, nil
}
