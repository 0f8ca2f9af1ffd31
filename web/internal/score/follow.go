package score

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/rrscope/rrscope/web/webtest"
)

const (
	maxCalls  = 3
	maxPlaces = 5
	patience  = 10 * time.Minute // for one call, so that load does not decide the score
)

// Step is one call and what came of it.
type Step struct {
	Tool      string
	Arguments webtest.Args
	Reply     string // or the error
	Failed    bool
	Took      time.Duration
}

// Outcome is how the search for one fault went.
type Outcome struct {
	Fault
	Steps  []Step
	Places []string // in the order in which they were first named
}

// Rank says which of the places named is the faulty one, counting from 1. It is 0 if none is.
func (o Outcome) Rank() int { return slices.Index(o.Places, placeName(o.File, o.Blamed)) + 1 }

// Hit reports whether the faulty line is among the first five places.
func (o Outcome) Hit() bool { return 0 < o.Rank() && o.Rank() <= maxPlaces }

// settled reports whether no further call can change the outcome.
func (o Outcome) settled() bool { return o.Hit() || len(o.Places) >= maxPlaces }

// FirstTools returns those of output_origin and compare that the service has, or else diagnose.
func FirstTools(ctx context.Context, client *webtest.Client) (names []string, _ error) {
	for tool, err := range client.Session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		} else if tool.Name == "output_origin" || tool.Name == "compare" {
			names = append(names, tool.Name)
		}
	}
	if names == nil {
		return []string{"diagnose"}, nil
	}
	return names, nil
}

// Follow records a fault's failing and passing runs. Then, for each first tool, it calls that on the failing one,
// and makes the call in each reply's next. An error from a tool ends that search, and is part of its outcome.
func Follow(ctx context.Context, client *webtest.Client, fault Fault, firsts []string) (outcomes []Outcome, err error) {
	var traces []string
	defer func() {
		for _, trace := range traces {
			_, deleting := client.Try(ctx, "trace_delete", webtest.Args{"trace": trace})
			err = errors.Join(err, deleting)
		}
	}()
	for _, command := range [][]string{fault.Failing, fault.Passing} {
		recording, err := client.Try(ctx, "record", webtest.Args{"command": command, "cwd": fault.Dir})
		if err != nil {
			return nil, err
		}
		traces = append(traces, recording.Str("trace"))
	}
	if shown, err := client.Try(ctx, "output", webtest.Args{"trace": traces[0], "pattern": regexp.QuoteMeta(fault.Text)}); err != nil || !shown.Has("lines.0") {
		return nil, errors.Join(fmt.Errorf("the recorded run did not print %q", fault.Text), err)
	}
	for _, first := range firsts {
		outcome := Outcome{Fault: fault}
		for next := (Step{Tool: first, Arguments: webtest.Args{"trace": traces[0]}}); next.Tool != "" && len(outcome.Steps) < maxCalls && !outcome.settled(); {
			next.supply(fault.Text, traces[1])
			next.call(ctx, client)
			next = outcome.add(next)
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes, nil
}

// supply adds what only the user knows, to a call that asks for it.
func (s *Step) supply(text, passing string) {
	switch s.Tool {
	case "output_origin":
		s.supplyOne("text", text)
	case "output":
		s.supplyOne("pattern", regexp.QuoteMeta(text))
	case "compare":
		s.supplyOne("passing", passing)
		s.supplyOne("text", text)
	}
}

func (s *Step) supplyOne(name, value string) {
	if given, _ := s.Arguments[name].(string); given == "" {
		s.Arguments[name] = value
	}
}

func (s *Step) call(ctx context.Context, client *webtest.Client) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	started := time.Now()
	reply, err := client.Try(ctx, s.Tool, s.Arguments)
	if s.Reply, s.Took, s.Failed = reply.Text, time.Since(started), err != nil; s.Failed {
		s.Reply = err.Error()
	}
}

// add returns the call that the step's reply suggests, which has no tool if there is none.
func (o *Outcome) add(step Step) Step {
	o.Steps = append(o.Steps, step)
	suggestion := struct{ Next Step }{Step{Arguments: webtest.Args{}}}
	if step.Failed || json.Unmarshal([]byte(step.Reply), &suggestion) != nil {
		return Step{}
	}
	for _, place := range placesIn(step.Reply) {
		if !slices.Contains(o.Places, place) {
			o.Places = append(o.Places, place)
		}
	}
	return suggestion.Next
}
