package compare

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/control"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
)

// This file finds the moments and values of what is shown.

const (
	withValues   = 3 // differences, and suspects
	maxValues    = 8
	maxValueText = 100
	maxNumbers   = 30
	// countedVisits is how many runs of a branch are counted, to find the same one in the other run.
	countedVisits = 20_000
)

// stop is a moment that is still to be visited.
type stop struct {
	at     moment.Moment
	moment *string
	values *map[string]string // nil if they are not wanted
	site   view.Site
}

// parting is a difference while it is described.
type parting struct {
	*suspect
	*Difference
	decider *piece // of its own run
	branch  int    // which of that line's branches it is, or -1 for a call
	turn    int    // which run of that it was, from 1, or 0 if there were too many to count
	valued  bool
}

func (e *examiner) describe(page []*suspect) error {
	e.Differences = make([]Difference, len(page))
	partings := make([]*parting, len(page))
	for i, s := range page {
		partings[i] = &parting{suspect: s, Difference: &e.Differences[i], valued: i < withValues}
	}
	// Each side needs the other's decisions before it can find its own visits to them.
	stops := map[*side][]stop{}
	for round, s := range []*side{e.failing, e.passing, e.failing} {
		err := s.drive(func() error {
			for _, p := range partings {
				var more []stop
				var err error
				if own := p.run == &s.run; own && round < 2 {
					more, err = s.describeOwn(p)
				} else if !own && round > 0 {
					more, err = s.describeOther(p)
				}
				if stops[s] = append(stops[s], more...); err != nil {
					return err
				}
			}
			if round == 0 {
				return nil
			}
			return e.finish(s, stops[s])
		})
		if err != nil {
			return err
		}
	}
	e.chooseOperand()
	return nil
}

func (p *parting) visitBy(s *side, at moment.Moment, site view.Site) stop {
	visit := &Visit{}
	if s.name == Failing {
		p.DecidedBy.Failing = visit
	} else {
		p.DecidedBy.Passing = visit
	}
	return visit.stop(at, site, p.valued)
}

func (v *Visit) stop(at moment.Moment, site view.Site, valued bool) stop {
	if valued {
		return stop{at, &v.Moment, &v.Values, site}
	}
	return stop{at: at, moment: &v.Moment}
}

func (s *side) describeOwn(p *parting) (stops []stop, err error) {
	*p.Difference = Difference{OnlyIn: s.name, Site: s.site(p.line, p.owner), Changed: p.changed, Feeds: p.feeds, Consequence: p.tier == consequence}
	if slices.Sort(p.numbers); len(p.numbers) > 1 {
		p.Lines = p.numbers[:min(len(p.numbers), maxNumbers)]
	}
	stops = []stop{{at: p.first, moment: &p.Moment}}
	addresses, kind := p.deciders, "branch"
	if p.caller != nil {
		addresses, kind = []uint64{p.caller.Start}, "call"
	}
	q := timeline.Query{Until: p.root.first}
	for _, address := range addresses {
		if s.at(address) != nil {
			q.Sites = append(q.Sites, timeline.Site{Address: address})
		}
	}
	if len(q.Sites) == 0 {
		return stops, nil
	}
	// A goroutine can change threads at any call.
	hit, err := timeline.Last(s, q, func(r *timeline.Record) bool { return r.At.Tid == p.root.first.Tid || analysis.IsGo(p.line.file) })
	if hit == nil {
		return stops, err
	}
	p.decider = s.at(hit.At.PC)
	p.DecidedBy = &Decision{Kind: kind, Site: s.site(p.decider.line, p.decider.owner)}
	branches, err := s.branchesOf(p.decider)
	if p.branch = slices.Index(branches, hit.At.PC); err != nil {
		return nil, err
	}
	p.turn, _, err = s.visits(hit.At.PC, func(_ int, at moment.Moment) bool { return !at.Before(hit.At) })
	return append(stops, p.visitBy(s, hit.At, p.DecidedBy.Site)), err
}

// describeOther finds this run at the decision of the other's difference: at the same turn, or else at its last.
func (s *side) describeOther(p *parting) ([]stop, error) {
	if p.decider == nil || p.run.twin(p.decider.line) == nil {
		return nil, nil
	}
	twin := p.run.twin(p.decider.line)
	branches, err := s.branchesOf(twin)
	if err != nil {
		return nil, err
	}
	address := twin.Start
	if p.branch >= 0 && len(branches) > 0 {
		address = branches[min(p.branch, len(branches)-1)]
	}
	_, at, err := s.visits(address, func(turn int, _ moment.Moment) bool { return turn >= p.turn })
	return []stop{p.visitBy(s, cmp.Or(at, twin.first), s.site(twin.line, twin.owner))}, err
}

// branchesOf returns those of a piece's line that ran, in order.
func (s *side) branchesOf(p *piece) (addresses []uint64, err error) {
	g, err := s.graph(p.function)
	if g == nil {
		return nil, err
	}
	for _, block := range g.Blocks {
		if q := s.at(block.Last().Address); q != nil && q.line == p.line && block.Forks() {
			addresses = append(addresses, block.Last().Address)
		}
	}
	return addresses, nil
}

// visits counts the runs of an instruction up to the one that is wanted, and returns the last that it came to. The count is 0 if it gave up.
func (s *side) visits(address uint64, wanted func(turn int, at moment.Moment) bool) (turn int, last moment.Moment, err error) {
	err = gather(s, s.scope, []timeline.Site{{Address: address}}, func(_ int, hit *timeline.Record) bool {
		turn, last = turn+1, hit.At
		return !wanted(turn, last) && turn < countedVisits
	})
	return turn % countedVisits, last, err
}

// finish visits a side's moments, and chooses where its session opens.
func (e *examiner) finish(s *side, stops []stop) (err error) {
	state, opening := &e.States[1], s.order[0].first
	if s == e.failing {
		more, err := e.describeSuspects()
		if err != nil {
			return err
		}
		if state, opening = &e.States[0], cmp.Or(e.at, opening); e.Alike {
			stops = append(stops, more...)
		} else {
			stops = append(more, stops...)
		}
	}
	if len(stops) > 0 {
		opening = stops[0].at
	}
	if err := s.visitAll(stops); err != nil {
		return err
	}
	if err := s.Seek(opening); err != nil {
		return err
	}
	state.Selection = replay.Selection{Tid: s.Stop().Tid}
	if _, err = s.Select(s.ctx, state.Selection); err == nil {
		state.Stop, _, err = session.StopAt(s.ctx, s.Replay, s.Sources, session.Stop{Reason: "moment"})
	}
	return err
}

func (e *examiner) describeSuspects() (stops []stop, err error) {
	s, ranked := e.failing, e.suspects()
	e.Suspects, stops = make([]Suspect, len(ranked)), make([]stop, len(ranked))
	q, left, open := timeline.Query{Until: e.end}, make([]int, len(ranked)), len(ranked)
	for i, f := range ranked {
		signs, in, at := f.signs()
		e.Suspects[i] = Suspect{Site: s.site(f.line, f.owner), Unused: f.strictness == loose, Signs: signs}
		stops[i] = e.Suspects[i].stop(e.end, e.Suspects[i].Site, i < withValues)
		if q.Sites, left[i] = append(q.Sites, timeline.Site{Address: in.Address}), at.fromEnd; e.wrong == nil && in.Address == e.end.PC {
			if left[i]--; left[i] == 0 { // the tape has the failing instruction too
				open--
			}
		}
	}
	if open == 0 {
		return stops, nil
	}
	return stops, s.Backward(q, func(hit *timeline.Record) error {
		if left[hit.Site]--; left[hit.Site] == 0 {
			if stops[hit.Site].at, open = hit.At, open-1; open == 0 {
				return timeline.Done
			}
		}
		return nil
	})
}

// visitAll goes in the order that costs least.
func (s *side) visitAll(stops []stop) error {
	stops = slices.SortedFunc(slices.Values(stops), func(a, b stop) int { return cmp.Or(cmp.Compare(a.at.Clock, b.at.Clock), cmp.Compare(a.at.PC, b.at.PC)) })
	for _, each := range stops {
		at, err := s.whole(each.at)
		if *each.moment = at.String(); err == nil && each.values != nil {
			*each.values, err = s.valuesOn(each.site)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// whole goes to a moment, and returns all of it.
func (s *side) whole(at moment.Moment) (moment.Moment, error) {
	if err := s.Seek(at); err != nil {
		return at, err
	}
	return s.Now()
}

func (s *side) valuesOn(site view.Site) (map[string]string, error) {
	level, err := control.LevelOf(s.Probe, site.Place)
	if err != nil {
		return nil, err
	}
	mentions, err := s.MentionsIn(site.Source, level)
	values := map[string]string{}
	for _, m := range mentions {
		if !m.OptimizedOut && !m.Assigned() && !m.HasMember() && len(values) < maxValues {
			values[m.Expression] = view.Shorten(m.Value.Value, maxValueText)
		}
	}
	return values, err
}

// stackAt returns an address in each frame of a thread, from the innermost outwards.
func (s *side) stackAt(at moment.Moment, selection replay.Selection) (addresses []uint64, err error) {
	if err := s.Seek(at); err != nil {
		return nil, err
	}
	selection.Level = 0
	if _, err := s.Select(s.ctx, selection); err != nil {
		return nil, err
	}
	frames, _, err := s.Stack(s.ctx, 0, stackDepth, false)
	for _, frame := range frames {
		if addresses = append(addresses, frame.Address); frame.Address != frames[0].Address {
			addresses[len(addresses)-1]-- // it is where a call returns to
		}
	}
	return addresses, err
}

// chooseOperand picks a variable of the first decision that is not the same in both runs.
func (e *examiner) chooseOperand() {
	if len(e.Differences) == 0 || e.Differences[0].DecidedBy == nil {
		return
	}
	d := e.Differences[0].DecidedBy
	if d.Failing == nil || d.Passing == nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(d.Failing.Values)) {
		value := d.Failing.Values[name]
		if other, known := d.Passing.Values[name]; known && withoutAddresses(value) != withoutAddresses(other) && len(name) > len(e.Operand.Expression) {
			e.Operand = view.Arguments{Expression: name, Moment: d.Failing.Moment}
		}
	}
}
