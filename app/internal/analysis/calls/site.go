package calls

import (
	"cmp"
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/routine"
	"github.com/rrscope/rrscope/app/internal/flow"
	"github.com/rrscope/rrscope/app/internal/gdb"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/x86"
)

// site is one instruction at which the location is hit. For a function it is where the arguments can first be read.
type site struct {
	gdb.Spot
	condition rsp.Condition // nil if only gdb can test it
	trusted   bool          // gdb too has failed to evaluate it here
	looping   *loop         // set if one call can reach it more than once
	shown     *shown        // once a hit has been described
}

// readingCode is a flow.Program in which every call returns. That can only add ways, which is safe here.
type readingCode struct{ *analysis.Probe }

func (readingCode) FateOf([]x86.Instruction) (flow.Fate, error) { return flow.Returns, nil }

func newSite(r *analysis.Probe, spot gdb.Spot) (*site, error) {
	s := &site{Spot: spot}
	if !spot.IsEntry || spot.Inlined {
		return s, nil
	}
	f, err := functionAt(r, spot.Address)
	if f != nil {
		s.fit(f)
	}
	return s, err
}

// functionAt returns the code and graph of the function around an address, or nil if it has no symbol.
func functionAt(r *analysis.Probe, address uint64) (*routine.Function, error) {
	code, err := r.FunctionCode(r.Ctx, address)
	if err != nil || len(code) == 0 {
		return nil, err
	}
	graph, err := flow.Build(code, readingCode{r})
	if err != nil || graph.BlockAt(address) == nil {
		return nil, err
	}
	slices.SortFunc(code, func(a, b x86.Instruction) int { return cmp.Compare(a.Address, b.Address) })
	return &routine.Function{Graph: graph, Code: code}, nil
}

// beginnings returns a spot, or else the places at which its inlined copy is entered. A compiler may lay out a copy's end first.
func beginnings(r *analysis.Probe, spot gdb.Spot) (spots []gdb.Spot, err error) {
	if !spot.Unplaced {
		return []gdb.Spot{spot}, nil
	}
	firsts, err := r.LinesOfCopy(r.Ctx, spot)
	if err != nil {
		return nil, err
	} else if len(firsts) > 1 {
		f, err := functionAt(r, spot.Address)
		if f == nil {
			return []gdb.Spot{spot}, err
		}
		firsts = f.Firsts(firsts)
	}
	if len(firsts) == 0 || slices.Equal(firsts, []uint64{spot.Address}) {
		return []gdb.Spot{spot}, nil
	}
	for _, address := range firsts {
		begun, err := r.CopyAt(r.Ctx, spot, address)
		if err != nil {
			return nil, err
		}
		spots = append(spots, begun)
	}
	return spots, nil
}

// fit makes a function's site hit exactly once in each call.
func (s *site) fit(f *routine.Function) {
	body, own := f.BlockAt(f.Body), f.BlockAt(s.Address)
	isExit := func(b *flow.Block) bool { return b.Leaves || len(b.Next) == 0 }
	if (f.Entry.Start() <= s.Address && s.Address < f.Body) || reaches([]*flow.Block{body}, own, isExit) {
		s.Address, s.Moved, own = f.Body, true, body
	}
	if reaches(own.Next, nil, func(b *flow.Block) bool { return b == own }) {
		s.looping = &loop{Function: f}
		s.looping.base, s.looping.offset, s.looping.known = f.ReturnSlot(s.Address)
	}
}

// reaches reports whether a way from some blocks, that avoids another, meets one that is wanted.
func reaches(from []*flow.Block, avoided *flow.Block, wanted func(*flow.Block) bool) bool {
	seen := map[*flow.Block]bool{avoided: true}
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		if block := queue[0]; !seen[block] {
			if seen[block] = true; wanted(block) {
				return true
			}
			queue = append(queue, block.Next...)
		}
	}
	return false
}

// role is what a record tells of a site.
type role int

const (
	hit       role = iota // it was reached, and any compiled condition held or could not be read
	entering              // the function's first instruction ran
	arriving              // the site was reached, whatever the condition
	returning             // a jump ran that may lead back to the first instruction
)

// probe is one of the timeline's sites.
type probe struct {
	*site
	role role
}

// watch adds the site to a query. Those of one instruction are in the order of their meaning.
func (s *site) watch(q *timeline.Query, probes []probe) []probe {
	add := func(role role, site timeline.Site) {
		q.Sites, probes = append(q.Sites, site), append(probes, probe{s, role})
	}
	if l := s.looping; l != nil {
		add(entering, timeline.Site{Address: l.Body, Program: timeline.Program{}.Register(rsp.RSP), Values: 1})
		add(arriving, timeline.Site{Address: s.Address, Program: timeline.Program{}.Register(l.base), Values: 1})
	}
	add(hit, timeline.Site{Address: s.Address, Program: timeline.Program{}.Require(s.condition)})
	if l := s.looping; l != nil {
		for _, from := range l.Entry.Previous {
			jump := routine.Call{Function: l.Function}.Site(from.Last().Address)
			jump.Program, jump.Values = jump.Program.Register(rsp.RSP), jump.Values+1
			add(returning, jump)
		}
	}
	return probes
}

// loop tells the first arrival of a call at its site from later ones. It knows a call by where its
// return address is, because a signal's handler may call the function between any two instructions.
type loop struct {
	*routine.Function
	base   rsp.Register // at the site, the return address is at an offset from this
	offset int64
	known  bool

	entered, turned []uint64 // the calls that have yet to arrive, and those that are jumping back to the first instruction
	first           bool     // the latest arrival was its call's first
}

func (l *loop) note(role role, r *timeline.Record) {
	call := r.Values[len(r.Values)-1]
	if role == arriving {
		call += uint64(l.offset)
	}
	if !l.known {
		call = uint64(r.At.Tid)
	}
	switch {
	case role == arriving:
		l.first = take(&l.entered, call)
	case role == entering && !take(&l.turned, call) && !slices.Contains(l.entered, call):
		l.entered = append(l.entered, call)
	case role == returning && l.Way(l.BlockAt(r.At.PC), r) == l.Entry:
		l.turned = append(l.turned, call)
	}
}

func take(calls *[]uint64, call uint64) bool {
	at := slices.Index(*calls, call)
	if at >= 0 {
		*calls = slices.Delete(*calls, at, at+1)
	}
	return at >= 0
}
