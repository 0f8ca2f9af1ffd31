package control

import (
	"slices"
	"strconv"

	"github.com/rrscope/rrscope/app/internal/analysis/routine"
	"github.com/rrscope/rrscope/app/internal/flow"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/app/x86"
)

const (
	// callerFunctions is how many functions are searched for the branch that kept a function from being called.
	callerFunctions = 40
	shownOthers     = 3
)

// obstacle is what kept a location from running, if no branch did.
type obstacle struct {
	Kind   obstacleKind
	Site   view.Site
	Moment string
}

type obstacleKind int

const (
	noCaller     obstacleKind = iota
	tooMany                   // callers
	addressTaken              // at the site, and the pointer was not called
	noException               // would lead to the handler
	stoppedShort              // the site is the last line that ran on the way
)

// goal is some blocks of a function, any of which would have led to the location.
type goal struct {
	*routine.Function
	blocks     []*flow.Block
	references []uint64    // in them, to the function that leads on
	via        []view.Site // the calls between them and the location, nearest to it first
}

// explainMiss searches outwards from the location, through the callers of each function that was not called.
func (e *explainer) explainMiss(addresses []uint64) error {
	if err := e.Seek(e.standpoint.At); err != nil { // where the location's code is mapped
		return err
	}
	goals, err := e.addGoals(nil, addresses, nil, 0)
	var turned []Miss
	for i := 0; err == nil && i < len(goals) && len(turned) <= shownOthers; i++ {
		if len(turned) > 0 && len(goals[i].via) > len(e.Uncalled) {
			break
		} else if i == callerFunctions {
			e.Obstacle.Kind = max(e.Obstacle.Kind, tooMany)
			break
		}
		var miss Miss
		switch miss, err = Missed(e, e.callOf(goals[i].Function), goals[i].blocks, e.span); {
		case err != nil:
		case miss.Branch != nil:
			if len(turned) == 0 || turned[0].Branch.At.Before(miss.Branch.At) {
				turned, e.Uncalled = slices.Insert(turned, 0, miss), goals[i].via
			} else {
				turned = append(turned, miss)
			}
		case miss.Called:
			err = e.noteObstacle(goals[i], len(turned) == 0)
		default:
			goals, err = e.addCallers(goals, goals[i])
		}
	}
	if err != nil || len(turned) == 0 {
		return err
	}
	return e.describeMisses(turned)
}

func (e *explainer) callOf(f *routine.Function) routine.Call {
	if e.within.Function == f {
		return e.within
	}
	return routine.Call{Function: f}
}

// addGoals groups addresses by function. callee is the entry of the function that they must refer to, or 0.
func (e *explainer) addGoals(goals []goal, addresses []uint64, via []view.Site, callee uint64) ([]goal, error) {
	known := len(goals)
	for _, address := range addresses[:min(len(addresses), 10*callerFunctions)] {
		f, err := e.Function(address)
		if err != nil {
			return nil, err
		} else if f == nil || (callee != 0 && !refers(f.InstructionAt(address))) {
			continue
		}
		at := slices.IndexFunc(goals, func(g goal) bool { return g.Function == f })
		if at < 0 {
			at, goals = len(goals), append(goals, goal{Function: f, via: via})
			if callee != 0 {
				goals[at].via = append(slices.Clip(via), e.Sources.Site(f.PlaceAt(address)))
			}
		}
		if at >= known {
			goals[at].blocks = append(goals[at].blocks, f.BlockAt(address))
			if callee != 0 {
				goals[at].references = append(goals[at].references, f.InstructionAt(address).Address)
			}
		}
	}
	return goals, nil
}

// refers rules out bytes that only look like an address.
func refers(in x86.Instruction) bool {
	_, direct := in.Target()
	return direct || slices.ContainsFunc(in.Operands, func(o x86.Operand) bool { return o.Kind == x86.Memory && o.Base < 0 })
}

func (e *explainer) addCallers(goals []goal, callee goal) ([]goal, error) {
	if err := e.Seek(e.standpoint.At); err != nil {
		return nil, err
	}
	references, err := e.References(callee.Entry.Start())
	if err != nil {
		return nil, err
	}
	if len(references) == 0 && e.Obstacle.Kind == noCaller {
		e.Obstacle.Site, e.Uncalled = e.Sources.Site(callee.PlaceAt(callee.Body)), callee.via
	}
	return e.addGoals(goals, references, callee.via, callee.Entry.Start())
}

// noteObstacle handles a function that ran, and in which no branch turned away.
func (e *explainer) noteObstacle(g goal, first bool) error {
	if !first || e.Obstacle.Kind >= addressTaken {
		return nil
	}
	e.Uncalled = g.via
	if !slices.ContainsFunc(g.blocks, func(b *flow.Block) bool { return !b.Unreached }) {
		e.Obstacle.Kind = noException
		return nil
	}
	call := e.callOf(g.Function)
	var sites, references []timeline.Site
	for _, address := range g.references {
		references = append(references, call.Site(address))
	}
	if len(references) > 0 {
		if hit, err := timeline.Last(e, e.span.Query(references), readable); err != nil || hit != nil {
			e.Obstacle, e.Uncalled = obstacle{Kind: addressTaken, Site: g.via[len(g.via)-1]}, g.via[:len(g.via)-1]
			return err
		}
	}
	for _, address := range g.Statements {
		sites = append(sites, call.Site(address))
	}
	hit, err := timeline.Last(e, e.span.Query(sites), readable)
	if err != nil || hit == nil {
		return err
	}
	e.Obstacle = obstacle{Kind: stoppedShort, Site: e.Sources.Site(g.PlaceAt(hit.At.PC))}
	return e.noteMoment(hit.At)
}

func (e *explainer) noteMoment(at moment.Moment) (err error) {
	if err = e.Seek(at); err == nil {
		at, err = e.Now()
		e.Obstacle.Moment = at.String()
	}
	return err
}

func (e *explainer) describeMisses(turned []Miss) error {
	nearest := turned[0].Branch
	leading, err := e.Branches(nearest.At, replay.Selection{}, shownDecisions)
	if err != nil {
		return err
	}
	branches := []Branch{*nearest}
	for _, branch := range leading {
		branches = appendNew(branches, branch)
	}
	if e.Why.Decisions, err = e.DescribeAll(branches[:min(len(branches), shownDecisions)]); err != nil {
		return err
	}
	e.Why.Decisions[0].Times = timesOf(turned[0])
	for _, miss := range turned[1:] {
		other, err := e.Describe(*miss.Branch)
		if err != nil {
			return err
		}
		other.Times = timesOf(miss)
		e.Others = append(e.Others, other)
	}
	return nil
}

func timesOf(miss Miss) string {
	if miss.Times == countedMisses {
		return "at least " + strconv.Itoa(miss.Times)
	}
	return strconv.Itoa(miss.Times)
}
