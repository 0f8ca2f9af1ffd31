package compare

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/routine"
	"github.com/rrscope/rrscope/app/internal/flow"
	"github.com/rrscope/rrscope/app/internal/gdb"
	"github.com/rrscope/rrscope/app/internal/rr"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/internal/verdict"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/source"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/app/x86"
)

// side is one run and its replay. Only one side holds a replay at a time, since the pool may have no more.
type side struct {
	run
	ctx     context.Context
	desk    *analysis.Desk
	target  replay.Target
	sources *source.Finder
	scope   scope
	graphs  map[*function]*flow.Graph
	loader  *routine.Loader
	decoded map[uint64]x86.Instruction

	*analysis.Probe // only within drive
}

func (e *examiner) newSide(name string, target replay.Target) *side {
	s := &side{
		ctx: e.ctx, desk: e.desk, target: target, sources: e.desk.Sources.For(target.Trace),
		scope: scope{spans: []span{{}}}, graphs: map[*function]*flow.Graph{}, loader: routine.NewLoader(nil), decoded: map[uint64]x86.Instruction{},
	}
	s.run = run{name: name, controls: s.deciders, text: func(l line) string { return s.site(l, "").Source }}
	return s
}

func (s *side) drive(work func() error) error {
	return s.desk.Drive(s.ctx, s.target, func(r *analysis.Probe) error {
		if !r.HasLog() {
			return rr.NeedsLog("Comparing runs")
		}
		s.Probe, s.loader.Probe = r, r
		return work()
	})
}

func (s *side) site(l line, function string) view.Site {
	return s.sources.Site(view.Place{Function: view.Text(analysis.ShortName(function)), File: view.Text(l.file), Line: view.Number(l.number)})
}

func (s *side) fileText(file string) []string {
	if found, err := s.sources.Find(view.Place{File: view.Text(file)}); err == nil {
		return found.Lines
	}
	return nil
}

// survey returns the pieces of the user's code that the process may have run. It leaves the replay at its end.
func (s *side) survey() (pieces []piece, err error) {
	code, err := s.mapped(func(m rrtrace.Mapping) bool { return m.Executable })
	if err != nil {
		return nil, err
	}
	ran, err := s.Ran(code)
	if err != nil {
		return nil, err
	}
	if _, err := s.SeekEvent(s.target.LastEvent()); err != nil { // where gdb knows all the libraries
		return nil, err
	}
	ranges := make([][2]uint64, len(ran))
	for i, r := range ran {
		ranges[i] = [2]uint64{r.Start, r.End}
	}
	found, err := gdb.Run[struct {
		Texts     []string
		Functions []*function
		Pieces    [][6]uint64
	}](s.ctx, s.Scripts, "coverage.survey", map[string][][2]uint64{"ranges": ranges})
	for _, p := range found.Pieces {
		pieces = append(pieces, piece{
			Range: timeline.Range{Start: p[0], End: p[1]}, line: line{found.Texts[p[2]], int(p[3])}, owner: found.Texts[p[4]], function: found.Functions[p[5]],
		})
	}
	if err == nil && len(pieces) == 0 {
		err = fault.New(fault.Invalid, "%s ran no code of yours with debug info, so its lines are unknown.", s.target.Trace.Name).
			Then("Build with -g, do not strip the program, and record again.")
	}
	return pieces, err
}

// mapped returns, in order and joined, the ranges that any process of the trace had mapped up to the target's end.
func (s *side) mapped(keep func(rrtrace.Mapping) bool) (joined []timeline.Range, _ error) {
	var all []timeline.Range
	for m, err := range rrtrace.Mappings(s.target.Trace.Path) {
		if err != nil {
			return nil, err
		} else if m.Event <= s.target.LastEvent() && keep(m) && analysis.IsPlausible(m.Start) {
			all = append(all, timeline.Range{Start: m.Start, End: m.End})
		}
	}
	slices.SortFunc(all, func(a, b timeline.Range) int { return cmp.Compare(a.Start, b.Start) })
	for _, r := range all {
		if last := len(joined) - 1; last >= 0 && r.Start <= joined[last].End {
			joined[last].End = max(joined[last].End, r.End)
		} else {
			joined = append(joined, r)
		}
	}
	return joined, nil
}

// graph returns nil for a function whose code cannot be read. It may move the replay.
func (s *side) graph(f *function) (*flow.Graph, error) {
	if g, known := s.graphs[f]; known {
		return g, nil
	}
	if err := s.ensureLoaded(s.functions[f][0]); err != nil {
		return nil, err
	}
	code, err := s.FunctionCode(s.ctx, f.Entry)
	if s.graphs[f] = nil; err == nil && len(code) > 0 {
		s.graphs[f], err = flow.Build(code, s.loader)
	}
	return s.graphs[f], err
}

// ensureLoaded moves the replay if it stands before the loading of a piece's library.
func (s *side) ensureLoaded(p *piece) error {
	here, err := s.Now()
	if err != nil || !here.Before(p.first) {
		return err
	}
	return s.Seek(s.order[len(s.order)-1].first)
}

func (s *side) deciders(f *function, address uint64) (branches []uint64, err error) {
	g, err := s.graph(f)
	if g == nil || g.BlockAt(address) == nil {
		return nil, err
	}
	for _, edge := range g.Deciders(g.BlockAt(address)) {
		branches = append(branches, edge.From.Last().Address)
	}
	slices.Sort(branches)
	return slices.Compact(branches), nil
}

// usersTargets lists the programs of a trace that are not the system's, or else all.
func usersTargets(like replay.Target) (targets []replay.Target, err error) {
	index, err := like.Trace.Index()
	if err != nil {
		return nil, err
	}
	for _, p := range index.Processes {
		for image := range p.Images {
			targets = append(targets, replay.Target{Trace: like.Trace, Process: p, Image: image})
		}
	}
	own := slices.DeleteFunc(slices.Clone(targets), func(t replay.Target) bool { return verdict.IsSystemFile(t.Program().Exe) })
	if len(own) == 0 {
		return targets, nil
	}
	return own, nil
}

// counterpartOf picks the target of another run that is most like one of some: by its program's name, its arguments, and its turn among those.
func counterpartOf(target replay.Target, own, others []replay.Target) replay.Target {
	sameName := func(t replay.Target) bool { return path.Base(t.Program().Exe) == path.Base(target.Program().Exe) }
	for _, like := range []func(replay.Target) bool{
		func(t replay.Target) bool { return sameName(t) && sameArguments(t, target) }, sameName, func(replay.Target) bool { return true },
	} {
		unlike := func(t replay.Target) bool { return !like(t) }
		if found := slices.DeleteFunc(slices.Clone(others), unlike); len(found) > 0 {
			turn := slices.IndexFunc(slices.DeleteFunc(slices.Clone(own), unlike), target.Same)
			return found[min(max(turn, 0), len(found)-1)]
		}
	}
	return target
}

func sameArguments(a, b replay.Target) bool {
	x, y := a.Program().Args, b.Program().Args
	return slices.Equal(x[min(1, len(x)):], y[min(1, len(y)):])
}
