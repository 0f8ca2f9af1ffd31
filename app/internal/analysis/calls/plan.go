package calls

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/gdb"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/view"
)

// era is a time in which a location names the same code.
type era struct {
	target      replay.Target
	from, until moment.Moment
	sites       []*site
}

// plan finds the eras of each program that the process ran.
func (l *lister) plan(ctx context.Context) error {
	p := &planner{callsTerms: l.callsTerms}
	for target, more := replay.TargetAt(l.target.Trace, l.target.Process, 0), true; more; target, more = target.Next() {
		if err := l.desk.Drive(ctx, target, func(r *analysis.Probe) error {
			p.Probe, p.known, p.chooser, p.chosen = r, map[gdb.Spot]*site{}, 0, nil
			return p.planTarget()
		}); err != nil {
			return err
		}
	}
	p.eras = slices.DeleteFunc(p.eras, func(e era) bool { return len(e.sites) == 0 })
	if len(p.eras) == 0 && len(p.namesakes) > 1 {
		return fault.New(fault.Invalid, "Several functions are named %s: %s.", l.Location, view.Shorten(strings.Join(p.namesakes, ", "), 1000)).Then("Give one in full.")
	} else if len(p.eras) == 0 && !p.isIndirect {
		return fault.New(fault.NotFound, "No code in process %d matches %s.", l.Pid, l.Location).
			Then("Check the spelling, or that it has debug info; source_files lists the files. For another process, open a session on it.")
	} else if p.refusal != nil && !p.accepted {
		return p.refusal
	}
	l.eras, l.isIndirect, l.planned = p.eras, p.isIndirect, true
	return nil
}

// planner looks up a location whenever a library has been loaded.
type planner struct {
	callsTerms
	*analysis.Probe
	known   map[gdb.Spot]*site
	chooser uint64 // of the function, if the loader chooses it for the processor
	chosen  []gdb.Spot

	eras       []era
	isIndirect bool
	namesakes  []string
	refusal    error // gdb's first objection to the condition
	accepted   bool  // the condition may make sense somewhere
}

// planTarget takes a name that gdb does not know for the one function whose name ends so.
func (p *planner) planTarget() error {
	err := p.WithBreakpoint(p.Ctx, p.Location, "", p.followLoader)
	if err != nil || p.isIndirect || slices.ContainsFunc(p.eras, func(e era) bool { return len(e.sites) > 0 }) {
		return err
	}
	if p.namesakes, err = p.Namesakes(p.Ctx, p.Location); err != nil || len(p.namesakes) != 1 {
		return err
	}
	p.Location, p.eras = p.namesakes[0], nil
	return p.WithBreakpoint(p.Ctx, p.Location, "", p.followLoader)
}

func (p *planner) followLoader(number int) error {
	loads, err := p.CodeLoaded(p.Ctx)
	if err != nil {
		return err
	}
	// gdb is slow to drop its libraries and read them again, so it is shown no moment before the first are loaded.
	starting := !p.Target.Program().Forked && len(loads) > 0
	if !starting {
		if err := p.lookAtStart(number); err != nil || len(loads) == 0 {
			return err
		}
	}
	err = p.Forward(timeline.Query{Sites: p.LoaderSites(), Eager: true}, func(hit *timeline.Record) (err error) {
		if err := p.Seek(hit.At); err != nil {
			return err
		}
		now, err := p.Now()
		made := len(slices.DeleteFunc(slices.Clone(loads), func(m rrtrace.Mapping) bool { return m.Event > now.Event }))
		if early := starting && made < len(loads); err != nil || made == 0 || early {
			starting = false
			return err
		}
		starting = false
		if loads, err = p.lookAfter(number, loads, made); err == nil && len(loads) == 0 {
			return timeline.Done
		}
		return err
	})
	if err == nil && p.lastEra() == nil {
		return p.lookAtStart(number)
	}
	return err
}

func (p *planner) lookAtStart(number int) error {
	if err := p.Rewind(); err != nil {
		return err
	}
	return p.look(number)
}

// lookAfter looks once some of the loads are made, and returns those that gdb has yet to see.
func (p *planner) lookAfter(number int, loads []rrtrace.Mapping, made int) ([]rrtrace.Mapping, error) {
	var starts []uint64
	for _, m := range loads[:made] {
		starts = append(starts, m.Start)
	}
	unknown, err := p.UnknownCode(p.Ctx, starts)
	if err != nil || len(unknown) == made {
		return loads, err
	}
	unseen := slices.DeleteFunc(slices.Clone(loads[:made]), func(m rrtrace.Mapping) bool { return !slices.Contains(unknown, m.Start) })
	return append(unseen, loads[made:]...), p.look(number)
}

func (p *planner) lastEra() *era {
	if len(p.eras) == 0 || !p.eras[len(p.eras)-1].target.Same(p.Target) {
		return nil
	}
	return &p.eras[len(p.eras)-1]
}

// look begins an era here if the location names other code than it did. The first covers the time before it too.
func (p *planner) look(number int) error {
	now, err := p.Now()
	if err != nil {
		return err
	}
	sites, err := p.sitesHere(number, now)
	switch last := p.lastEra(); {
	case err != nil:
	case last == nil:
		p.eras = append(p.eras, era{target: p.Target, sites: sites})
	case !slices.Equal(last.sites, sites):
		last.until = now
		p.eras = append(p.eras, era{target: p.Target, from: now, sites: sites})
	}
	return err
}

func (p *planner) sitesHere(number int, now moment.Moment) (sites []*site, err error) {
	if p.lastEra() == nil {
		err = p.findChosen(now)
	}
	spots := p.chosen
	if err == nil && p.chooser == 0 {
		spots, err = p.spots(number)
	}
	if err != nil {
		return nil, err
	}
	var added []*site
	for _, spot := range spots {
		if p.known[spot] == nil {
			if p.known[spot], err = newSite(p.Probe, spot); err != nil {
				return nil, err
			}
			added = append(added, p.known[spot])
		}
		// Two inlined copies that begin together are two calls, but an instruction is only one hit of a line.
		if !slices.ContainsFunc(sites, func(s *site) bool { return s.Address == spot.Address && (!s.IsEntry || s.Depth == spot.Depth) }) {
			sites = append(sites, p.known[spot])
		}
	}
	if p.Condition != "" && len(added) > 0 {
		err = p.compile(number, added)
	}
	return sites, err
}

func (p *planner) spots(number int) (all []gdb.Spot, err error) {
	spots, err := p.Spots(p.Ctx, number, p.Location)
	for _, spot := range spots {
		begun, err := beginnings(p.Probe, spot)
		if err != nil {
			return nil, err
		}
		all = append(all, begun...)
	}
	return all, err
}

func (p *planner) findChosen(now moment.Moment) (err error) {
	if p.chooser, err = p.ChooserOf(p.Ctx, p.Location); err != nil || p.chooser == 0 {
		return err
	}
	entry, err := p.Chosen(p.Ctx, p.chooser)
	if p.isIndirect = true; err != nil {
		return err
	} else if entry != 0 {
		p.chosen = []gdb.Spot{{Address: entry, Function: p.Location}}
	}
	return p.Seek(now)
}

// compile has gdb turn the condition into bytecode for each site at which it can.
func (p *planner) compile(number int, sites []*site) (err error) {
	var traps rsp.Traps
	chosen := p.chooser != 0
	if !chosen {
		if traps, err = p.compiled(number, p.Condition); err != nil {
			return err
		}
	}
	for _, s := range sites {
		encoded := traps[rsp.At(s.Address)]
		if p.accepted = p.accepted || s.Covered; s.Covered || s.Moved || chosen {
			if encoded, err = p.compileAt(s); err != nil {
				return err
			}
		}
		if code := timeline.Conditions(encoded); len(code) == 1 && code[0].ReadsOnlyGeneralRegisters() {
			s.condition = code[0]
		}
	}
	return nil
}

func (p *planner) compileAt(s *site) (encoded string, err error) {
	condition := p.Condition
	if s.Covered && s.Depth != 0 {
		return "", nil
	} else if s.Covered {
		if condition, err = p.Qualified(p.Ctx, s.Address, condition); err != nil || condition == "" {
			return "", err
		}
	}
	err = p.WithBreakpoint(p.Ctx, fmt.Sprintf("*%#x", s.Address), "", func(number int) error {
		traps, err := p.compiled(number, condition)
		encoded = traps[rsp.At(s.Address)]
		return err
	})
	return encoded, err
}

// compiled leaves the breakpoint disabled, so that gdb does not merge its conditions with those of the next.
func (p *planner) compiled(number int, condition string) (rsp.Traps, error) {
	if _, err := p.Do(p.Ctx, fmt.Sprint("-break-enable ", number)); err != nil {
		return nil, err
	}
	var sites replay.Sites
	err := p.CompileCondition(p.Ctx, number, condition)
	if err == nil {
		p.accepted = true
		sites, err = p.Sites(p.Ctx, number)
	} else if fault.CodeOf(err) == fault.Invalid {
		p.refusal, err = cmp.Or(p.refusal, err), nil
	}
	if err == nil {
		_, err = p.Do(p.Ctx, fmt.Sprint("-break-disable ", number))
	}
	return sites.Hits, err
}
