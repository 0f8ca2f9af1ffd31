package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/source"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

const (
	reasonsShown  = 3
	maxReason     = 240
	callsRecalled = 10
)

// reason is one thing that makes a moment matter.
type reason struct {
	Kind           string // failure, evidence, note, checkpoint or call
	Text           []span
	Previous, Next string // the addresses of its neighbours in an answer
	link           *link  // if it is one of an answer's
}

// answerBeside reads the call whose answer a moment's page shows. It is nil unless the call is about this session.
func (d *dashboard) answerBeside(ctx context.Context, i investigation, id int64, at moment.Moment) (*call, error) {
	if id == 0 {
		return nil, nil
	}
	row, err := d.Audit.Row(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	answer, quote := readCall(row), quoterOf(i.sources)
	ours := func(l *link) bool { return l.sessionID == i.Row.ID }
	if row.SessionID != i.Row.ID && !slices.ContainsFunc(answer.Exhibit.Links, ours) {
		return nil, nil
	}
	for _, l := range answer.Exhibit.Links {
		if ours(l) {
			l.Here = isAt(l.Moment, at)
			source.Recheck(i.sources, &l.Site)
			if i.replayable {
				quote(&l.Site)
			}
		}
	}
	return &answer, nil
}

// recallCallsAbout adds the calls that name a moment, in a session too long for its latest page to have them all.
func (d *dashboard) recallCallsAbout(ctx context.Context, i *investigation, at string) error {
	if len(i.Calls) == 0 || i.Calls[0].Number == 1 {
		return nil
	}
	rows, err := d.App.Store.RepliesWith(ctx, i.Row.ID, at, callsRecalled)
	for _, row := range slices.Backward(rows) {
		i.Earlier = append(i.Earlier, readCall(row))
	}
	return err
}

// reasonsFor says why a moment matters. The answer that led there comes first.
func (i investigation) reasonsFor(at moment.Moment, answer *call) (reasons []reason) {
	add := func(kind string, text ...span) { reasons = append(reasons, reason{Kind: kind, Text: text}) }
	if answer != nil {
		reasons = answer.Exhibit.cite(i.Row.ID, at)
	}
	cited := len(reasons) > 0
	if isAt(i.Failure.Moment, at) {
		add("failure", sentence(cmp.Or(i.Diagnosis.Failure, i.Row.Failure))...)
	}
	for _, n := range slices.Backward(i.Notes) {
		if isAt(n.Moment, at) {
			add("note", append([]span{{Text: n.Author + " noted: "}}, prose(view.Shorten(n.Text, maxReason))...)...)
			break
		}
	}
	for _, c := range i.Checkpoints {
		if isAt(c.Moment, at) {
			add("checkpoint", span{Text: fmt.Sprintf("Checkpoint %d. %s", c.ID, c.Name)})
		}
	}
	if n := slices.IndexFunc(i.Calls, func(c call) bool { return isAt(c.Spot.Moment, at) }); n >= 0 && len(reasons) == 0 {
		c := i.Calls[n]
		number := span{Text: fmt.Sprint("Call ", c.Number), URL: fmt.Sprintf("%s#call-%d", sessionURL(i.Row.ID), c.ID)}
		add("call", append([]span{number, {Text: " came here: " + c.Verb + " " + c.Subject + " · "}}, c.Result...)...)
	}
	for _, c := range slices.Backward(slices.Concat(i.Earlier, i.Calls)) {
		if found := c.Exhibit.cite(i.Row.ID, at); !cited && len(found) > 0 {
			reasons, cited = append(reasons, found...), true
		}
	}
	return reasons[:min(len(reasons), reasonsShown)]
}

// citedIn returns the row of an answer that a visitor most likely came by, or nil. A stop names its own line.
func citedIn(reasons []reason) *link {
	for _, r := range reasons {
		if r.link != nil || r.Kind == "failure" || r.Kind == "call" {
			return r.link
		}
	}
	return nil
}

// cite says what an answer has at a moment, if anything. Of several links there, it takes the nearest to a cause:
// the last of a chain, and the first of a ranking.
func (e exhibit) cite(sessionID string, at moment.Moment) []reason {
	ranked := slices.Clone(e.Links)
	if e.Chain {
		slices.Reverse(ranked)
	}
	for _, l := range ranked {
		if l.sessionID != sessionID || !isAt(l.Moment, at) {
			continue
		}
		links := slices.DeleteFunc(e.Part(l.Part), func(other *link) bool { return other.URL == "" && other != l })
		heading, n := e.About, slices.Index(links, l)
		if l.Part == leading {
			heading += ", a suspect"
		} else if e.Chain && l.Part == "" {
			heading += fmt.Sprintf(", step %d of %d", n+1, len(links))
		}
		found := reason{Kind: "evidence", Text: prose(heading + ": "), link: l}
		found.Text = append(found.Text, l.words()...)
		if n > 0 {
			found.Previous = links[n-1].URL
		}
		if n+1 < len(links) {
			found.Next = links[n+1].URL
		}
		return []reason{found}
	}
	return nil
}

func (l *link) words() (words []span) {
	if l.Tone == "origin" {
		words = append(words, span{Text: "it starts here, ", Class: "strong"})
	}
	words = append(words, prose(view.Shorten(l.Label, maxReason)+" ")...)
	if l.Value != "" {
		words = append(words, code(l.Value, maxQuote))
	}
	return append(words, prose(" "+l.Detail)...)
}
