package origin

import (
	"regexp"
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/control"
	"github.com/rrscope/rrscope/app/internal/analysis/origin/track"
	"github.com/rrscope/rrscope/app/internal/analysis/routine"
	"github.com/rrscope/rrscope/app/internal/flow"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/view"
)

// A variable may have its value only because a branch skipped an assignment to it. Code that did not run leaves
// no record, so the candidates are the lines that assign its name, in the functions that touched the memory around it.
// One counts only if its left side, evaluated at the branch, is that very variable.

const (
	neighbourhood = 64
	// touchTicks and touchRecords bound the search for those functions.
	touchTicks, touchRecords = 1_000_000, 4000
	skippingFunctions        = 6
	// largestSkipper is the size in bytes of the largest function that is read for it.
	largestSkipper = 16 << 10
)

var (
	lastName = regexp.MustCompile(`(\w+)(\[[^\]]*\])*$`)
	assigns  = regexp.MustCompile(`^(=([^=]|$)|([-+*/%|&^]|<<|>>)=|\+\+|--)`)
)

// skippedWrite returns the last branch that turned away from an assignment while a variable held a chain's value, or nil.
func (l *leg) skippedWrite(finder control.Finder, way *track.Chain) (last *control.Branch, skipped *view.Site, err error) {
	held := way.Held
	if held.Reader == nil || !l.r.HasLog() {
		return nil, nil, nil
	}
	s, err := l.visit(held.Reader.At)
	if err != nil {
		return nil, nil, err
	}
	variable, err := l.nameAt(s, held.Location)
	name := lastName.FindStringSubmatch(variable.Name)
	if name == nil || err != nil {
		return nil, nil, err
	}
	span := control.Span{From: way.HeldSince, Until: s.at}
	addresses, err := l.codeAround(finder, held, span)
	for i := 0; err == nil && i < len(addresses); i++ {
		var branch *control.Branch
		var site *view.Site
		if branch, site, err = l.skippedIn(finder, addresses[i], name[1], held, span); branch != nil {
			last, skipped, span.From = branch, site, branch.At
		}
	}
	return last, skipped, err
}

// codeAround returns an address in each of the user's functions that may assign some memory.
func (l *leg) codeAround(finder control.Finder, held track.Use, span control.Span) (addresses []uint64, err error) {
	touches := []moment.Moment{held.Reader.At}
	if global, err := l.r.GlobalAt(l.r.Ctx, held.Start); err != nil {
		return nil, err
	} else if global != "" {
		if touches, err = storesTo(finder, held, touches); err != nil {
			return nil, err
		}
	}
	if recent := (moment.Moment{Clock: span.Until.Clock - touchTicks}); span.Until.Clock > touchTicks && span.From.Clock < recent.Clock {
		span.From = recent
	}
	seen := 0
	around := timeline.Range{Start: held.Start - neighbourhood, End: held.Start + neighbourhood}
	err = l.t.Backward(timeline.Query{Watch: timeline.Accesses, Ranges: []timeline.Range{around}, From: span.From, Until: span.Until}, func(r *timeline.Record) error {
		if r.Kind < timeline.Kernel && !slices.ContainsFunc(touches, func(m moment.Moment) bool { return m.PC == r.At.PC }) {
			touches = append(touches, r.At)
		}
		if seen++; seen == touchRecords {
			return timeline.Done
		}
		return nil
	})
	var functions []string
	for i := 0; err == nil && i < len(touches) && len(addresses) < skippingFunctions; i++ {
		var statement track.Statement
		var users bool
		if statement, users, err = l.t.StatementAt(touches[i]); users && !slices.Contains(functions, statement.Function) {
			functions, addresses = append(functions, statement.Function), append(addresses, touches[i].PC)
		}
	}
	return addresses, err
}

// storesTo adds the code that names a global. An operand counts from the end of its instruction, which a constant may follow.
func storesTo(finder control.Finder, global track.Use, touches []moment.Moment) ([]moment.Moment, error) {
	for _, constant := range []int{0, min(global.Size, 4)} {
		references, err := finder.References(global.Start - uint64(constant))
		if err != nil {
			return nil, err
		}
		for _, address := range references {
			at := global.Reader.At
			at.PC = address
			touches = append(touches, at)
		}
	}
	return touches, nil
}

// skippedIn searches the function around an address.
func (l *leg) skippedIn(finder control.Finder, address uint64, name string, held track.Use, span control.Span) (last *control.Branch, skipped *view.Site, err error) {
	parts, err := l.r.Extent(l.r.Ctx, address)
	if err != nil || len(parts) == 0 || parts[0][1]-parts[0][0] > largestSkipper {
		return nil, nil, err
	}
	f, err := finder.Function(address)
	if f == nil || err != nil {
		return nil, nil, err
	}
	for _, a := range l.assignments(f, name) {
		branch, err := control.TurnedAway(finder, routine.Call{Function: f}, a.blocks, span)
		if err != nil {
			return nil, nil, err
		} else if branch == nil {
			continue
		}
		s, err := l.visit(branch.At)
		if err != nil {
			return nil, nil, err
		}
		mentions, err := l.r.MentionsIn(a.target, s.frame.Level)
		if err != nil {
			return nil, nil, err
		}
		if slices.ContainsFunc(mentions, func(m analysis.Mention) bool { return m.Expression == a.target && m.Address == held.Start }) {
			last, skipped, span.From = branch, &a.site, branch.At
		}
	}
	return last, skipped, nil
}

// assignment is a line that stores to something with a name.
type assignment struct {
	site   view.Site
	target string
	blocks []*flow.Block
}

func (l *leg) assignments(f *routine.Function, name string) (found []assignment) {
	const most = 8
	for _, in := range f.Code {
		if !in.WritesMemory() {
			continue
		}
		site := l.r.Sources.Site(f.PlaceAt(in.Address))
		if at := slices.IndexFunc(found, func(a assignment) bool { return a.site == site }); at >= 0 {
			found[at].blocks = append(found[at].blocks, f.BlockAt(in.Address))
			continue
		}
		for _, m := range analysis.Mentioned(site.Source) {
			if last := lastName.FindStringSubmatch(m.Expression); last != nil && last[1] == name && assigns.MatchString(m.After) && len(found) < most {
				found = append(found, assignment{site, m.Expression, []*flow.Block{f.BlockAt(in.Address)}})
				break
			}
		}
	}
	return found
}
