// Package calls lists the hits of a location.
package calls

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
)

const (
	maxPrinted = 20
	// maxUnreturned is how many later hits may wait behind one whose call has not returned.
	maxUnreturned = 20_000
)

// CallsRequest asks for the hits of a location.
type CallsRequest struct {
	session.Ref
	analysis.When
	Location     string   `json:"location" jsonschema:"A function or file:line."`
	Condition    string   `json:"condition,omitempty" jsonschema:"List only the hits where this is true. It cannot call functions."`
	Print        []string `json:"print,omitempty" jsonschema:"Expressions to evaluate at each hit."`
	ReturnValues bool     `json:"return_values,omitempty" jsonschema:"Also give what each call returned. This is slower."`
	Limit        int      `json:"limit,omitempty" default:"50" min:"1" jsonschema:"The most hits in one reply."`
	view.Page
}

// callsTerms is what decides the answer: the session's position does not.
type callsTerms struct {
	Pid                 int
	Location, Condition string
	Print               []string
	ReturnValues        bool
}

func callsTermsOf(s *analysis.Desk, request CallsRequest) (t callsTerms, err error) {
	if t.Location, err = session.Line("location", request.Location); err != nil {
		return t, err
	}
	if t.Condition, err = session.Condition(request.Condition); err != nil {
		return t, err
	}
	if len(request.Print) > maxPrinted {
		return t, fault.New(fault.Limit, "At most %d expressions can be printed.", maxPrinted)
	}
	for _, text := range request.Print {
		expression, err := session.Line("expression to print", text)
		if err != nil {
			return t, err
		}
		t.Print = append(t.Print, expression)
	}
	t.Location, t.ReturnValues = s.Sessions.Linespec(t.Location), request.ReturnValues
	return t, nil
}

// List lists every hit of a location in the session's process, oldest first.
func List(ctx context.Context, s *analysis.Desk, request CallsRequest) (Calls, error) {
	t, err := callsTermsOf(s, request)
	if err != nil {
		return Calls{}, err
	}
	return analysis.FromSession(ctx, s, request.Ref, request.When, nil, func(ctx context.Context, p analysis.Standpoint) (Calls, error) {
		t.Pid = p.Target.Process.Pid
		note := ""
		hits, _, progress, err := answers.PageOf[Hit](ctx, s.Answers, answers.PageRequest{
			Question: answers.Ask(p.Trace.ID, "calls", t), Page: request.Page, Limit: request.Limit,
			Body: func(ctx context.Context, out *answers.Scan) error { return visitAll(ctx, s, p.Target, t, out, &note) },
		})
		if err != nil {
			return Calls{}, err
		}
		calls := Calls{Location: t.Location, Hits: hits, Note: note, Progress: progress}
		if t.Condition != "" {
			calls.Location += " if " + t.Condition
		}
		return calls, answers.Keep(ctx, s.Answers, p.SessionID, "calls", calls.Location, request.Page, calls)
	})
}

// visitor lists the hits of one location.
type visitor struct {
	callsTerms
	out      *answers.Scan
	note     *string
	skip     int
	resolved bool // some code has matched the location

	sites   replay.Sites
	plans   map[uint64]*plan
	waiting []*visit // in order, from the oldest that has not returned
	last    map[int]moment.Moment
}

// plan is how to describe a hit at one address.
type plan struct {
	place                  view.Place
	args, print, condition []analysis.Shortcut
}

// visit is a hit that is waiting for its own return, or for an earlier one's.
type visit struct {
	Hit
	call     replay.Call
	tid      int
	argument uint64
	open     bool
}

// visitAll goes through each program that the process ran.
func visitAll(ctx context.Context, s *analysis.Desk, target replay.Target, t callsTerms, out *answers.Scan, note *string) error {
	var after moment.Moment
	v := &visitor{callsTerms: t, out: out, note: note, skip: out.Count()}
	for target, more := replay.TargetAt(target.Trace, target.Process, after.Event), true; more; target, more = target.Next() {
		var used *analysis.Probe
		err := s.Drive(ctx, target, func(r *analysis.Probe) error {
			used = r
			return r.WithBreakpoint(ctx, t.Location, t.Condition, func(number int) error { return v.visit(r, number, after) })
		})
		if err != nil && used != nil && !used.Usable() && used.AtExec() {
			err = v.emit(true)
		}
		if err != nil {
			return err
		}
		after = moment.Moment{}
	}
	if !v.resolved {
		return fault.New(fault.NotFound, "No code in process %d matches %s.", target.Process.Pid, t.Location).
			Then("Check the spelling, or that it has debug info; source_files lists the files. For another process, open a session on it.")
	}
	if out.Count() == 0 {
		*note = "That code exists, but this process never reached it" + unless(t.Condition)
	}
	return nil
}

func unless(condition string) string {
	if condition == "" {
		return "."
	}
	return " with the condition true."
}

func (v *visitor) visit(r *analysis.Probe, number int, after moment.Moment) (err error) {
	v.plans, v.last = map[uint64]*plan{}, map[int]moment.Moment{}
	if after.IsZero() {
		err = r.Rewind()
	} else {
		err = r.Seek(after)
	}
	if err == nil {
		err = v.resolve(r, number)
	}
	for err == nil {
		var stop rsp.Stop
		if stop, err = r.Run(replay.Forward, v.traps()); err == nil && replay.AtBoundary(stop) {
			return v.emit(true)
		} else if err == nil {
			err = v.stopped(r, number)
		}
	}
	return err
}

func (v *visitor) resolve(r *analysis.Probe, number int) (err error) {
	v.sites, err = r.Sites(r.Ctx, number)
	v.resolved = v.resolved || len(v.sites.Hits) > 0
	clear(v.plans)
	return err
}

func (v *visitor) traps() rsp.Traps {
	traps := maps.Clone(v.sites.Hits)
	maps.Copy(traps, v.sites.Libraries)
	for _, waiting := range v.waiting {
		if waiting.open {
			traps[rsp.At(waiting.call.Return)] = ""
		}
	}
	return traps
}

func (v *visitor) stopped(r *analysis.Probe, number int) error {
	here, err := r.Here()
	if err != nil {
		return err
	}
	if _, ok := v.sites.Libraries[rsp.At(here.PC)]; ok {
		return v.resolve(r, number)
	}
	r.SameLibraries(here)
	if err := v.noteReturns(r, here); err != nil {
		return err
	}
	if _, ok := v.sites.Hits[rsp.At(here.PC)]; ok && !v.repeats(here.Moment) {
		if err := v.record(r, here); err != nil {
			return err
		}
	}
	return v.emit(false)
}

// repeats spots a hit that rr reports twice, because the thread was switched out just as it arrived.
func (v *visitor) repeats(m moment.Moment) bool {
	last := v.last[m.Tid]
	v.last[m.Tid] = m
	return last.Ticks == m.Ticks && last.PC == m.PC && last.Event != m.Event && last.Digest == m.Digest && m.Digest != 0
}

// wanted tests the condition. rr has done so if gdb could compile it, but passes every hit that it is unsure of.
func (v *visitor) wanted(r *analysis.Probe, p *plan, here replay.Position) (bool, error) {
	results, err := r.Values(p.condition, here)
	if err != nil || v.Condition == "" {
		return true, err
	}
	result := results[v.Condition]
	if strings.HasPrefix(result, "<") && !strings.HasPrefix(result, "<Cannot access memory") && !strings.Contains(result, "optimized out") {
		return false, fault.New(fault.Invalid, "The condition cannot be evaluated: %s", strings.Trim(result, "<>"))
	}
	// As in gdb, a hit at which it cannot be evaluated counts. It is often the hit of interest.
	value, _, _ := strings.Cut(result, " ")
	return !slices.Contains([]string{"0", "false", "0x0"}, value), nil
}

// Where a function with no debug info has its first arguments.
var registerArguments = []analysis.Shortcut{analysis.RegisterShortcut("$rdi", rsp.RDI), analysis.RegisterShortcut("$rsi", rsp.RSI), analysis.RegisterShortcut("$rdx", rsp.RDX)}

func (v *visitor) planFor(r *analysis.Probe, here replay.Position) (*plan, error) {
	if known := v.plans[here.PC]; known != nil {
		return known, nil
	}
	frame, err := r.Selected(r.Ctx)
	if err != nil {
		return nil, err
	}
	p := &plan{place: frame.Place(), args: registerArguments}
	if frame.File == "" {
		*v.note = "There is no debug info for it, so args are the first integer registers."
	} else if p.args, err = r.Compile(here, true); err != nil {
		return nil, err
	}
	if p.print, err = r.Compile(here, false, v.Print...); err == nil && v.Condition != "" {
		p.condition, err = r.Compile(here, false, v.Condition)
	}
	v.plans[here.PC] = p
	return p, err
}

func (v *visitor) record(r *analysis.Probe, here replay.Position) error {
	p, err := v.planFor(r, here)
	if err != nil {
		return err
	}
	if wanted, err := v.wanted(r, p, here); err != nil || !wanted {
		return err
	}
	if v.skip--; v.skip >= 0 {
		return nil
	}
	hit := &visit{tid: here.Tid, argument: here.Regs[rsp.RDI], Hit: Hit{
		Number: v.out.Count() + len(v.waiting) + 1, Place: p.place, ThreadID: r.Target.ThreadNumber(here.Tid), Moment: here.String(),
	}}
	if hit.Args, err = r.Values(p.args, here); err != nil {
		return err
	}
	if hit.Print, err = r.Values(p.print, here); err != nil {
		return err
	}
	if v.ReturnValues {
		if hit.call, err = r.CallAt(r.Ctx, 0, false); hit.call.Inlined {
			hit.ReturnValue = "<inlined, so there is no return to observe>"
		}
		hit.open = hit.call.Return != 0 && !hit.call.Inlined
	}
	v.waiting = append(v.waiting, hit)
	return err
}

// noteReturns closes the calls that end here.
func (v *visitor) noteReturns(r *analysis.Probe, here replay.Position) error {
	for _, waiting := range v.waiting {
		if !waiting.open || waiting.tid != here.Tid || here.Regs[rsp.RSP] < waiting.call.Base {
			continue
		}
		waiting.open, waiting.ReturnValue = false, "<left by an exception or a jump>"
		if waiting.call.Return == here.PC && here.Regs[rsp.RSP] == waiting.call.Base {
			text, err := r.ReturnValue(r.Ctx, waiting.call.Entry, waiting.argument)
			if waiting.ReturnValue = view.Shorten(text, analysis.MaxHitValue); err != nil {
				return err
			}
		}
	}
	return nil
}

// emit stores the hits that are complete. At the end of the program they all are.
func (v *visitor) emit(ended bool) error {
	for len(v.waiting) > 0 && (!v.waiting[0].open || ended || len(v.waiting) > maxUnreturned) {
		hit := v.waiting[0]
		if v.waiting = v.waiting[1:]; hit.open && ended {
			hit.ReturnValue = "<never returned>"
		} else if hit.open {
			hit.ReturnValue = fmt.Sprintf("<still running after %d more hits>", maxUnreturned)
		}
		if err := answers.Add(v.out, hit.Hit, hit.Moment); err != nil {
			return err
		}
	}
	return nil
}
