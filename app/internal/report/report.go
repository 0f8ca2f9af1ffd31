// Package report keeps a session's notes, and writes up its investigation.
package report

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/calls"
	"github.com/rrscope/rrscope/app/internal/analysis/diagnose"
	"github.com/rrscope/rrscope/app/internal/analysis/heap"
	"github.com/rrscope/rrscope/app/internal/analysis/history"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

// Report is a page of a session's report.
type Report struct {
	Markdown string `json:"markdown"`
	view.More
}

// Write returns a page of Markdown.
func Write(ctx context.Context, s *analysis.Desk, request session.PagedRef) (report Report, err error) {
	text, err := Markdown(ctx, s, request.SessionID)
	if err != nil {
		return report, err
	}
	lines, more, err := view.PageOf(slices.Collect(strings.Lines(text)), request.Page)
	return Report{Markdown: strings.Join(lines, ""), More: more}, err
}

// Markdown writes up a session's failure, notes and evidence. It needs neither a replay nor the trace.
func Markdown(ctx context.Context, s *analysis.Desk, sessionID string) (string, error) {
	stored, err := s.Sessions.Load(ctx, session.Ref{SessionID: sessionID})
	if err != nil {
		return "", err
	}
	notes, err := s.Store.Notes(ctx, stored.Row.ID)
	if err != nil {
		return "", err
	}
	evidence, err := s.Store.Evidence(ctx, stored.Row.ID)
	if err != nil {
		return "", err
	}
	checkpoints, err := s.Sessions.AllCheckpoints(ctx, stored)
	if err != nil {
		return "", err
	}
	m := writeUp{dashboard: caller.Origin(ctx), sessionID: stored.Row.ID, cited: map[string]bool{stored.Row.Moment: true}}
	m.laterPages = func(tool string) ([]store.AuditRow, error) { return s.Store.LaterPages(ctx, stored.Row.ID, tool) }
	for _, c := range checkpoints {
		m.cited[c.Moment] = true
	}
	m.heading(stored.Row)
	m.notes(notes, func(at string) view.Site { return siteTold(ctx, s, stored.Row.ID, at) })
	if len(evidence) > 0 {
		m.paragraph("## Evidence")
	}
	for _, warning := range sourceWarnings(s, stored, evidence) {
		m.paragraph("**Warning:** %s", plain(warning))
	}
	for _, e := range evidence {
		if err := m.evidence(e); err != nil {
			return "", err
		}
	}
	m.checkpoints(checkpoints)
	return strings.TrimRight(m.String(), "\n") + "\n", m.err
}

// writeUp is a report that is being written.
type writeUp struct {
	markdown
	dashboard, sessionID string
	cited                map[string]bool // the moments of the notes, the checkpoints and the session
	laterPages           func(tool string) ([]store.AuditRow, error)
	err                  error
}

func (m *writeUp) heading(row store.Session) {
	m.paragraph("# Investigation of %s", code(row.Program))
	m.paragraph("%s", plain(cmp.Or(row.Failure, "No failure was recorded.")))
	m.paragraph("Trace %s, session [%s](%s), opened %s by %s.",
		code(row.TraceName), code(row.ID), m.dashboard+view.SessionPath(row.ID), row.CreatedAt.Format("2006-01-02 15:04 MST"), code(row.Owner))
}

// link names a moment by its place, and leads to its page.
func (m *writeUp) link(moment string, focus view.Focus) string {
	name := "moment " + code(moment)
	if focus.Place != (view.Place{}) {
		name = code(focus.Place.String())
	}
	text := fmt.Sprintf("[%s](%s)", name, m.dashboard+view.MomentPath(m.sessionID, moment, focus))
	if focus.Source != "" {
		text += ", " + code(focus.Source)
	}
	if focus.GoroutineID != 0 {
		text += fmt.Sprintf(" (goroutine %d, frame %d)", focus.GoroutineID, focus.FrameNum)
	} else if focus.ThreadID != 0 {
		text += fmt.Sprintf(" (thread %d, frame %d)", focus.ThreadID, focus.FrameNum)
	}
	return text
}

func (m *writeUp) notes(notes []store.Note, siteOf func(moment string) view.Site) {
	if len(notes) > 0 {
		m.paragraph("## Notes")
	}
	for _, note := range notes {
		m.quote(note.Text)
		byline, focus := "By "+code(note.Author), FocusOf(note)
		if note.EditedBy != "" {
			byline += ", edited by " + code(note.EditedBy)
		}
		if note.Moment != "" {
			if focus == (view.Focus{}) {
				focus.Site = siteOf(note.Moment)
			}
			byline += ", at " + m.link(note.Moment, focus)
			m.cited[note.Moment] = true
		}
		m.paragraph("%s.", byline)
	}
}

func (m *writeUp) checkpoints(checkpoints []session.Checkpoint) {
	if len(checkpoints) == 0 {
		return
	}
	m.paragraph("## Checkpoints")
	m.list(len(checkpoints), func(i int) string {
		c := checkpoints[i]
		return plain(cmp.Or(c.Name, fmt.Sprint("Checkpoint ", c.CheckpointID))) + ": " + m.link(c.Moment, c.Focus)
	})
}

func (m *writeUp) evidence(e store.Evidence) error {
	switch e.Tool {
	case "diagnose":
		return section(e, m.diagnosis)
	case "value_origin":
		return section(e, m.origin)
	case "allocation":
		return section(e, m.allocation)
	case "value_history":
		return section(e, m.history)
	case "output_origin":
		return section(e, m.outputOrigin)
	case "compare":
		return section(e, m.comparison)
	case "call_trace":
		return section(e, m.callTrace)
	case "call_tree":
		return section(e, m.callTree)
	case "why":
		return section(e, m.why)
	case "races":
		return section(e, m.races)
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

func (m *writeUp) diagnosis(d diagnose.Diagnosis) {
	if !d.Failed {
		return
	}
	m.paragraph("### The failure")
	m.paragraph("At %s. %s", m.link(d.Moment, view.Focus{Site: view.Site{Place: d.Place}}), plain(d.Heap))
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
	m.list(len(d.Goroutines), func(i int) string {
		g := d.Goroutines[i]
		return fmt.Sprintf("Goroutine %d, in %s: %s", g.GoroutineID, code(g.Place.String()), plain(strings.TrimSpace(g.State+" "+g.WaitReason+" "+g.WaitsOn)))
	})
	m.list(len(d.Threads), func(i int) string {
		t := d.Threads[i]
		return fmt.Sprintf("Thread %d, in %s, %s", t.ThreadID, code(t.Place.String()), plain(t.Activity()))
	})
	m.list(len(d.Tests), func(i int) string {
		return fmt.Sprintf("%s failed: %s", code(d.Tests[i].Name), plain(d.Tests[i].Message))
	})
	m.list(len(d.Warnings), func(i int) string { return plain(d.Warnings[i]) })
	m.block("Last output:", d.Output)
}

func (m *writeUp) cite(site view.Site, thread int, moment string) string {
	return fmt.Sprintf("%s (thread %d)", m.link(moment, view.Focus{Site: site}), thread)
}

func (m *writeUp) allocation(a heap.Allocation) {
	m.paragraph("### The block that %s points into", code(a.Expression))
	m.paragraph("The pointer is %s, and its state is %s.", code(a.Pointer), a.State)
	if a.Total > len(a.Events) {
		m.paragraph("The last %d of %d events:", len(a.Events), a.Total)
	}
	m.list(len(a.Events), func(i int) string {
		e := a.Events[i]
		return fmt.Sprintf("%s, %s, by %s", e.Event, code(e.Call), m.cite(e.Site, e.ThreadID, e.Moment))
	})
}

// reportRow is one row of a long answer.
type reportRow struct{ moment, text string }

// rows lists the first page of an answer, and from the later pages that were read, each row that the session cites.
func rows[T any](m *writeUp, tool, noun string, first T, p answers.Progress, rowsOf func(T) []reportRow) {
	shown := rowsOf(first)
	switch {
	case !p.Complete:
		m.paragraph("The first %d of at least %d %s:", len(shown), p.Total, noun)
	case len(shown) < p.Total:
		m.paragraph("The first %d of %d %s:", len(shown), p.Total, noun)
	case len(shown) == 0:
		m.paragraph("There are no %s.", noun)
	}
	m.list(len(shown), func(i int) string { return shown[i].text })
	pages, err := m.laterPages(tool)
	m.err = cmp.Or(m.err, err)
	for _, call := range pages {
		var (
			asked view.Page
			page  T
		)
		_, _ = json.Unmarshal([]byte(call.Arguments), &asked), json.Unmarshal([]byte(call.Reply), &page) // one that was cut has no rows
		skipped, _ := asked.Offset()
		for i, row := range rowsOf(page) {
			if m.cited[row.moment] && !slices.Contains(shown, row) {
				m.paragraph("Number %d: %s", skipped+i+1, row.text)
				shown = append(shown, row)
			}
		}
	}
}

func (m *writeUp) history(h history.History) {
	m.paragraph("### Writes to %s", code(h.Expression))
	rows(m, "value_history", "writes", h, h.Progress, func(page history.History) (rows []reportRow) {
		if page.Expression != h.Expression || page.Address != h.Address || page.Condition != h.Condition {
			return nil
		}
		for _, w := range page.Writes {
			change := code(w.Before) + " to " + code(w.After)
			if w.Read {
				change = code(w.After) + " read"
			}
			rows = append(rows, reportRow{w.Moment, change + " by " + m.cite(w.Site, w.ThreadID, w.Moment)})
		}
		return rows
	})
}

func (m *writeUp) calls(c calls.Calls) {
	m.paragraph("### Hits of %s", code(c.Location))
	rows(m, "calls", "hits", c, c.Progress, func(page calls.Calls) (rows []reportRow) {
		if page.Location != c.Location {
			return nil
		}
		for _, hit := range page.Hits {
			rows = append(rows, reportRow{hit.Moment, m.cite(view.Site{Place: hit.Place, Source: valuesAt(hit)}, hit.ThreadID, hit.Moment)})
		}
		return rows
	})
}

func valuesAt(hit calls.Hit) string {
	var values []string
	for _, group := range []map[string]string{hit.Args, hit.Print} {
		for _, name := range slices.Sorted(maps.Keys(group)) {
			values = append(values, name+" = "+group[name])
		}
	}
	if hit.Threw {
		values = append(values, hit.ReturnValue)
	} else if hit.ReturnValue != "" {
		values = append(values, "returned "+hit.ReturnValue)
	}
	return strings.Join(values, ", ")
}
