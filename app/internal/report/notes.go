package report

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/inspect"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

// MaxNote is the longest note, in bytes.
const MaxNote = 10_000

const (
	// placePatience is how long a note waits for a replay, only to name its line.
	placePatience = 5 * time.Second
	repliesSought = 20
)

// NoteRequest is an entry for a session's notebook.
type NoteRequest struct {
	session.Ref
	Text        string `json:"text" jsonschema:"What you found or concluded, for the person who will review it."`
	Moment      string `json:"moment,omitempty" jsonschema:"The moment that shows it. Default: where the session is, in its selected thread and frame."`
	ThreadID    int    `json:"thread_id,omitempty" min:"0" jsonschema:"With moment: the thread that shows it, if not the moment's own."`
	GoroutineID int    `json:"goroutine_id,omitempty" min:"0" jsonschema:"Or the goroutine."`
	FrameNum    *int   `json:"frame_num,omitempty" min:"0" jsonschema:"With moment: the frame, if not the innermost of your own code."`
	General     bool   `json:"general,omitempty" jsonschema:"Tie it to no moment."`
	NoteID      int64  `json:"note_id,omitempty" min:"0" jsonschema:"An earlier note to rewrite. It keeps its moment unless you give one."`
}

// Noted confirms a note.
type Noted struct {
	NoteID int64       `json:"note_id"`
	Moment string      `json:"moment"`
	Focus  *view.Focus `json:"focus,omitempty" jsonschema:"the place that its link opens"`
}

// AddNote adds to a session's notebook or rewrites an entry, even after the session is closed.
func AddNote(ctx context.Context, s *analysis.Desk, request NoteRequest) (Noted, error) {
	text := strings.TrimSpace(strings.ReplaceAll(request.Text, "\r\n", "\n"))
	if text == "" {
		return Noted{}, fault.New(fault.Invalid, "The note is empty.")
	} else if len(text) > MaxNote {
		return Noted{}, fault.New(fault.Limit, "A note can be %d bytes long, and this is %d.", MaxNote, len(text)).Then("Split it into several.")
	}
	stored, err := s.Sessions.Load(ctx, request.Ref)
	if err != nil {
		return Noted{}, err
	}
	note := store.Note{Author: caller.Name(ctx), CreatedAt: time.Now()}
	if request.NoteID != 0 {
		if note, err = s.Store.Note(ctx, stored.Row.ID, request.NoteID); err != nil {
			return Noted{}, noSuchNote(request.NoteID, err)
		}
	}
	if err := pin(ctx, s, stored, request, &note); err != nil {
		return Noted{}, err
	}
	// Only the search for its line may be cut short: what was written is kept.
	if note.Text, ctx = text, context.WithoutCancel(ctx); note.ID == 0 {
		note.ID, err = s.Store.AddNote(ctx, stored.Row.ID, note)
	} else {
		note.EditedBy = caller.Name(ctx)
		err = noSuchNote(note.ID, s.Store.EditNote(ctx, stored.Row.ID, note))
	}
	noted := Noted{NoteID: note.ID, Moment: note.Moment}
	if focus := FocusOf(note); focus != (view.Focus{}) {
		noted.Focus = &focus
	}
	return noted, err
}

func noSuchNote(id int64, err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return fault.New(fault.NotFound, "The session has no note %d.", id).Then("It may have been removed.")
	}
	return err
}

// FocusOf returns what a note is about, as far as that was known when it was written.
func FocusOf(note store.Note) (focus view.Focus) {
	_ = json.Unmarshal([]byte(note.Focus), &focus) // an older note has none
	return focus
}

// pin gives a note the moment and focus that a request asks for.
func pin(ctx context.Context, s *analysis.Desk, stored *session.Session, request NoteRequest, note *store.Note) (err error) {
	at := stored.At
	switch given := strings.TrimSpace(request.Moment) != ""; {
	case given && request.General:
		return fault.New(fault.Invalid, "Give moment or general, not both.")
	case request.General:
		note.Moment, note.Focus = "", ""
		return nil
	case given:
		if at, err = moment.Parse(request.Moment); err != nil {
			return err
		} else if at.Trace != stored.At.Trace {
			return fault.New(fault.Invalid, "That moment belongs to another recording, not to %s.", stored.Row.TraceName)
		}
	case note.ID != 0:
		return nil
	}
	var focus view.Focus
	if request.ThreadID == 0 && request.GoroutineID == 0 && request.FrameNum == nil {
		focus = focusAt(ctx, s, stored, at)
	} else if focus, err = chosenFocus(ctx, s, stored, at, request); err != nil {
		return err
	}
	encoded, err := json.Marshal(focus)
	note.Moment, note.Focus = at.String(), string(encoded)
	return err
}

// chosenFocus is the frame that a request names. Once the trace is gone there is none, and the note keeps its moment alone.
func chosenFocus(ctx context.Context, s *analysis.Desk, stored *session.Session, at moment.Moment, request NoteRequest) (view.Focus, error) {
	trace, gone := s.Sessions.Trace(stored)
	if gone != nil {
		return view.Focus{}, nil
	}
	seen, err := inspect.Look(ctx, s, inspect.Viewpoint{
		SessionID: stored.Row.ID, Moment: at.String(), ThreadID: request.ThreadID, GoroutineID: request.GoroutineID, FrameNum: request.FrameNum,
	})
	return view.Focus{ThreadID: seen.ThreadID, GoroutineID: seen.GoroutineID, FrameNum: seen.FrameNum, Site: s.Sources.For(trace).Site(seen.Place)}, err
}

func focusAt(ctx context.Context, s *analysis.Desk, stored *session.Session, at moment.Moment) view.Focus {
	if at == stored.At {
		return s.Sessions.Focus(ctx, stored)
	}
	if site := siteTold(ctx, s, stored.Row.ID, at.String()); site.Function != "" {
		return view.Focus{Site: site}
	}
	ctx, cancel := context.WithTimeout(ctx, placePatience)
	defer cancel()
	scene, _ := s.SceneAt(ctx, stored.Row.ID, at.String()) // a note is worth keeping without its line
	return view.Focus{Site: scene.Site}
}

// siteTold returns the line that the session's calls last gave for a moment, if any did.
func siteTold(ctx context.Context, s *analysis.Desk, sessionID, at string) view.Site {
	rows, _ := s.Store.RepliesWith(ctx, sessionID, at, repliesSought) // without them, the line is not known
	for _, row := range rows {
		if site := siteIn(json.RawMessage(row.Reply), at); site.Function != "" {
			return site
		}
	}
	return view.Site{}
}

// siteIn finds the line of a moment in a reply of any shape.
func siteIn(reply json.RawMessage, at string) view.Site {
	var (
		parts   []json.RawMessage
		members map[string]json.RawMessage
		stop    session.Stop
		site    view.Site
	)
	if json.Unmarshal(reply, &parts) != nil && json.Unmarshal(reply, &members) == nil {
		if string(members["moment"]) == `"`+at+`"` {
			_, _ = json.Unmarshal(reply, &site), json.Unmarshal(reply, &stop) // it is one of the two
			if site.Function != "" {
				return site
			}
			return stop.Site()
		}
		parts = slices.Collect(maps.Values(members))
	}
	for _, part := range parts {
		site = cmp.Or(site, siteIn(part, at))
	}
	return site
}

// NoteRef names a note.
type NoteRef struct {
	session.Ref
	NoteID int64 `json:"note_id" jsonschema:"From note."`
}

// NoteRemoved confirms a removal.
type NoteRemoved struct {
	NoteID int64 `json:"note_id"`
}

// RemoveNote takes a note out of the notebook. Removing it twice is harmless.
func RemoveNote(ctx context.Context, s *analysis.Desk, ref NoteRef) (NoteRemoved, error) {
	stored, err := s.Sessions.Load(ctx, ref.Ref)
	if err != nil {
		return NoteRemoved{}, err
	}
	return NoteRemoved{ref.NoteID}, noSuchNote(ref.NoteID, s.Store.RemoveNote(ctx, stored.Row.ID, ref.NoteID))
}
