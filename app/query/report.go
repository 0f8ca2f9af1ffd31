package query

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

// reportRows is how many rows of a long answer a report quotes.
const reportRows = 10

// Report is a page of a session's report.
type Report struct {
	Markdown string `json:"markdown"`
	view.More
}

// Report returns a page of Markdown.
func (s *Service) Report(ctx context.Context, request session.PagedRef) (report Report, err error) {
	text, err := s.Markdown(ctx, request.SessionID)
	if err != nil {
		return report, err
	}
	lines, more, err := view.PageOf(slices.Collect(strings.Lines(text)), request.Page)
	return Report{Markdown: strings.Join(lines, ""), More: more}, err
}

// Markdown writes up a session's failure, notes and evidence. It needs neither a replay nor the trace.
func (s *Service) Markdown(ctx context.Context, sessionID string) (string, error) {
	stored, err := s.sessions.Load(ctx, session.Ref{SessionID: sessionID})
	if err != nil {
		return "", err
	}
	notes, err := s.store.Notes(ctx, stored.Row.ID)
	if err != nil {
		return "", err
	}
	evidence, err := s.store.Evidence(ctx, stored.Row.ID)
	if err != nil {
		return "", err
	}
	checkpoints, err := s.sessions.AllCheckpoints(ctx, stored)
	if err != nil {
		return "", err
	}
	var m markdown
	m.paragraph("# Investigation of %s", code(stored.Row.Program))
	m.paragraph("%s", plain(cmp.Or(stored.Row.Failure, "No failure was recorded.")))
	m.paragraph("Trace %s, session %s, opened %s by %s.",
		code(stored.Row.TraceName), code(stored.Row.ID), stored.Row.CreatedAt.Format("2006-01-02 15:04 MST"), code(stored.Row.Owner))
	m.notes(notes)
	if len(evidence) > 0 {
		m.paragraph("## Evidence")
	}
	for _, warning := range s.sourceWarnings(stored, evidence) {
		m.paragraph("**Warning:** %s", plain(warning))
	}
	for _, e := range evidence {
		if err := m.evidence(e); err != nil {
			return "", err
		}
	}
	m.checkpoints(checkpoints)
	return strings.TrimRight(m.String(), "\n") + "\n", nil
}

func (m *markdown) notes(notes []store.Note) {
	if len(notes) > 0 {
		m.paragraph("## Notes")
	}
	for _, note := range notes {
		m.quote(note.Text)
		m.paragraph("By %s, at moment %s.", code(note.Author), code(note.Moment))
	}
}

func (m *markdown) checkpoints(checkpoints []session.Checkpoint) {
	if len(checkpoints) == 0 {
		return
	}
	m.paragraph("## Checkpoints")
	m.list(len(checkpoints), func(i int) string {
		c := checkpoints[i]
		return strings.TrimSpace(fmt.Sprintf("%s in %s, at moment %s", plain(c.Name), code(c.Location.Place.String()), code(c.Moment)))
	})
}

func (m *markdown) evidence(e store.Evidence) error {
	switch e.Tool {
	case "diagnose":
		return section(e, m.diagnosis)
	case "value_origin":
		return section(e, m.origin)
	case "allocation":
		return section(e, m.allocation)
	case "value_history":
		return section(e, m.history)
	case "calls":
		return section(e, m.calls)
	}
	return nil
}

func section[T any](e store.Evidence, write func(T)) error {
	var answer T
	err := json.Unmarshal([]byte(e.Body), &answer)
	if err == nil {
		write(answer)
	}
	return err
}

func (m *markdown) diagnosis(d Diagnosis) {
	if !d.Failed {
		return
	}
	m.paragraph("### The failure")
	m.paragraph("At moment %s. %s", code(d.Moment), plain(d.Heap))
	var listing, stack, locals []string
	for _, line := range d.Listing {
		mark := " "
		if line.Number == int(d.Line) {
			mark = ">"
		}
		listing = append(listing, fmt.Sprintf("%s %4d  %s", mark, line.Number, line.Content))
	}
	for _, frame := range d.Stack {
		stack = append(stack, fmt.Sprintf("#%-2d %s", frame.FrameNum, frame.Place))
	}
	for _, v := range d.Locals {
		locals = append(locals, fmt.Sprintf("%s = %s%s", v.Name, v.Value, v.Error))
	}
	m.block("", listing)
	m.block("Stack:", stack)
	m.block("Locals:", locals)
	m.list(len(d.Threads), func(i int) string {
		t := d.Threads[i]
		return fmt.Sprintf("Thread %d, in %s, waits on %s", t.ThreadID, code(t.Place.String()), plain(t.WaitsOn))
	})
	m.list(len(d.Tests), func(i int) string {
		return fmt.Sprintf("%s failed: %s", code(d.Tests[i].Name), plain(d.Tests[i].Message))
	})
	m.list(len(d.Warnings), func(i int) string { return plain(d.Warnings[i]) })
	m.block("Last output:", d.Output)
}

func cite(site view.Site, thread int, moment string) string {
	text := code(site.Place.String())
	if site.Source != "" {
		text += ", " + code(site.Source)
	}
	return fmt.Sprintf("%s (thread %d, moment %s)", text, thread, code(moment))
}

func (m *markdown) origin(o Origin) {
	m.paragraph("### Where %s came from", code(o.Expression))
	m.paragraph("Its value is %s. Newest first:", code(o.Value))
	m.list(len(o.Hops), func(i int) string {
		hop := o.Hops[i]
		return cite(hop.Site, hop.ThreadID, hop.Moment) + ": " + plain(hop.Action)
	})
	m.paragraph("%s", plain(o.End.Description+" "+o.Caveat))
}

func (m *markdown) allocation(a Allocation) {
	m.paragraph("### The block that %s points into", code(a.Expression))
	m.paragraph("The pointer is %s, and its state is %s.", code(a.Pointer), a.State)
	events := a.Events[max(0, len(a.Events)-reportRows):]
	m.list(len(events), func(i int) string {
		return fmt.Sprintf("%s, %s, by %s", events[i].Event, code(events[i].Call), cite(events[i].Site, events[i].ThreadID, events[i].Moment))
	})
}

func (p Progress) count(noun string, shown int) string {
	bound := ""
	if !p.Complete {
		bound = "at least "
	}
	return fmt.Sprintf("The first %d of %s%d %s:", shown, bound, p.Total, noun)
}

func (m *markdown) history(h History) {
	shown := min(len(h.Writes), reportRows)
	m.paragraph("### Writes to %s", code(h.Expression))
	m.paragraph("%s", h.count("writes", shown))
	m.list(shown, func(i int) string {
		w := h.Writes[i]
		return fmt.Sprintf("%s to %s by %s", code(w.Before), code(w.After), cite(w.Site, w.ThreadID, w.Moment))
	})
}

func (m *markdown) calls(c Calls) {
	shown := min(len(c.Hits), reportRows)
	m.paragraph("### Hits of %s", code(c.Location))
	m.paragraph("%s", c.count("hits", shown))
	m.list(shown, func(i int) string {
		hit := c.Hits[i]
		var values []string
		for _, group := range []map[string]string{hit.Args, hit.Print} {
			for _, name := range slices.Sorted(maps.Keys(group)) {
				values = append(values, name+" = "+group[name])
			}
		}
		if hit.ReturnValue != "" {
			values = append(values, "returned "+hit.ReturnValue)
		}
		return cite(view.Site{Place: hit.Place, Source: strings.Join(values, ", ")}, hit.ThreadID, hit.Moment)
	})
}
