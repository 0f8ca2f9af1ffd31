package query

import (
	"context"
	"strings"
	"time"

	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/store"
)

// MaxNote is the longest note, in bytes.
const MaxNote = 10_000

// NoteRequest is an entry for a session's notebook.
type NoteRequest struct {
	session.Ref
	Text   string `json:"text" jsonschema:"What you found or concluded, for the person who will review it."`
	Moment string `json:"moment,omitempty" jsonschema:"The moment that shows it. Default: where the session is."`
}

// Noted confirms a note.
type Noted struct {
	NoteID int64  `json:"note_id"`
	Moment string `json:"moment"`
}

// Note adds to a session's notebook, even after the session is closed.
func (s *Service) Note(ctx context.Context, request NoteRequest) (Noted, error) {
	text := strings.TrimSpace(strings.ReplaceAll(request.Text, "\r\n", "\n"))
	if text == "" {
		return Noted{}, fault.New(fault.Invalid, "The note is empty.")
	} else if len(text) > MaxNote {
		return Noted{}, fault.New(fault.Limit, "A note can be %d bytes long, and this is %d.", MaxNote, len(text)).Then("Split it into several.")
	}
	stored, err := s.sessions.Load(ctx, request.Ref)
	if err != nil {
		return Noted{}, err
	}
	at := stored.At
	if strings.TrimSpace(request.Moment) != "" {
		if at, err = moment.Parse(request.Moment); err != nil {
			return Noted{}, err
		}
	}
	if at.Trace != stored.At.Trace {
		return Noted{}, fault.New(fault.Invalid, "That moment belongs to another recording, not to %s.", stored.Row.TraceName)
	}
	id, err := s.store.AddNote(ctx, stored.Row.ID, store.Note{Author: caller.Name(ctx), Text: text, Moment: at.String(), CreatedAt: time.Now()})
	return Noted{NoteID: id, Moment: at.String()}, err
}
