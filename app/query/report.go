package query

import (
	"context"

	"github.com/rrscope/rrscope/app/internal/report"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

// The request and its answer.
type (
	NoteRequest = report.NoteRequest
	Noted       = report.Noted
	NoteRef     = report.NoteRef
	NoteRemoved = report.NoteRemoved
	Report      = report.Report
)

// Note adds a note to a session, or changes one.
func (s *Service) Note(ctx context.Context, request NoteRequest) (Noted, error) {
	return report.AddNote(ctx, s.desk, request)
}

// RemoveNote removes a note.
func (s *Service) RemoveNote(ctx context.Context, ref NoteRef) (NoteRemoved, error) {
	return report.RemoveNote(ctx, s.desk, ref)
}

// Report returns a page of a session's report.
func (s *Service) Report(ctx context.Context, request session.PagedRef) (Report, error) {
	return report.Write(ctx, s.desk, request)
}

// Markdown returns a session's whole report.
func (s *Service) Markdown(ctx context.Context, sessionID string) (string, error) {
	return report.Markdown(ctx, s.desk, sessionID)
}

// MaxNote is the most bytes in a note.
const MaxNote = report.MaxNote

// FocusOf returns the thread and frame that a note is about.
func FocusOf(note store.Note) view.Focus { return report.FocusOf(note) }
