package history

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/x86"
)

var copierNames = []string{
	"memset", "memcpy", "memmove", "mempcpy", "strcpy", "stpcpy", "strncpy", "stpncpy", "strcat", "strncat",
	"runtime.memmove", "runtime.memclrNoHeapPointers",
}

const (
	codeChunk = 1024
	// maxCopierCode bounds the instructions of all the copiers.
	maxCopierCode = 20_000
)

// libraryCopiers finds the copiers by following their jumps, since a library's variants of them have no symbols.
type libraryCopiers struct {
	probe   *analysis.Probe
	code    map[uint64]bool // nil until a write from outside the user's code needs it
	returns []timeline.Site
	known   map[uint64]bool
	lastPC  uint64 // of a write that is no copier's: most searches meet the same again and again
}

func (c *libraryCopiers) exits() []timeline.Site { return c.returns }

func (c *libraryCopiers) holds(at moment.Moment) (bool, error) {
	if at.PC == c.lastPC {
		return false, nil
	}
	copying, known := c.known[at.PC]
	if !known {
		var err error
		if copying, err = c.lookUp(at); err != nil {
			return false, err
		}
		c.known[at.PC] = copying
	}
	if !copying {
		c.lastPC = at.PC
	}
	return copying, nil
}

func (c *libraryCopiers) lookUp(at moment.Moment) (bool, error) {
	r := c.probe
	if c.code != nil {
		return c.code[at.PC], nil
	}
	place, err := r.PlaceOf(r.Ctx, at.PC)
	if err != nil || place.User || strings.HasPrefix(place.Library, "ld-") {
		return false, err
	}
	if err := r.Seek(at); err != nil {
		return false, err
	}
	entries, err := r.Implementations(r.Ctx, copierNames...)
	if err == nil {
		err = c.explore(slices.Collect(maps.Values(entries)))
	}
	return c.code[at.PC], err
}

func (c *libraryCopiers) explore(pending []uint64) error {
	code, decoded := map[uint64]bool{}, map[uint64]x86.Instruction{}
	for len(pending) > 0 && len(code) < maxCopierCode {
		address := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; code[address] {
			continue
		}
		if _, ok := decoded[address]; !ok {
			chunk, err := c.probe.Code(address, address+codeChunk)
			if err != nil {
				return err
			}
			for _, in := range chunk {
				decoded[in.Address] = in
			}
		}
		in, ok := decoded[address]
		if !ok {
			continue
		}
		code[address] = true
		target, direct := in.Target()
		switch {
		case in.Flow == x86.Return:
			c.returns = append(c.returns, timeline.Site{Address: address})
		case in.Flow == x86.Jump && direct:
			pending = append(pending, target)
		case in.Flow == x86.Branch && direct:
			pending = append(pending, target, in.Next())
		case in.Flow != x86.Jump:
			pending = append(pending, in.Next())
		}
	}
	slices.SortFunc(c.returns, func(a, b timeline.Site) int { return cmp.Compare(a.Address, b.Address) })
	c.code = code
	return nil
}
