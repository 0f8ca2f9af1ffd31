package session

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

const maxCheckpointName = 200

// CheckpointRequest describes a new checkpoint.
type CheckpointRequest struct {
	Ref
	Name string `json:"name,omitempty" jsonschema:"A label, for checkpoint_list and the dashboard."`
}

// CheckpointRef names a checkpoint.
type CheckpointRef struct {
	Ref
	CheckpointID int `json:"checkpoint_id" jsonschema:"From checkpoint_create or checkpoint_list."`
}

// Checkpoint is a bookmark.
type Checkpoint struct {
	CheckpointID int      `json:"checkpoint_id"`
	Name         string   `json:"name,omitempty"`
	Event        int64    `json:"event"`
	Tick         int64    `json:"tick"`
	Moment       string   `json:"moment"`
	Location     Location `json:"location"`

	Focus view.Focus `json:"focus" jsonschema:"the selected frame, or else your own innermost one"`
}

// Checkpoints is a page of a session's checkpoints.
type Checkpoints struct {
	Checkpoints []Checkpoint `json:"checkpoints"`
	view.More
}

// bookmark is what a checkpoint stores beside its moment.
type bookmark struct {
	State
	Focus *view.Focus `json:"focus,omitempty"` // an older checkpoint has none
}

func (m *Manager) readCheckpoint(s *Session, row store.Checkpoint) (Checkpoint, State, error) {
	var saved bookmark
	if err := json.Unmarshal([]byte(row.State), &saved); err != nil {
		return Checkpoint{}, State{}, err
	}
	when, err := moment.Parse(row.Moment)
	if saved.Focus == nil {
		focus, _ := m.storedFocus(&Session{Row: s.Row, At: when, State: saved.State})
		saved.Focus = &focus
	}
	at := saved.Stop.Location
	return Checkpoint{row.ID, row.Name, at.Event, at.Tick, row.Moment, at, *saved.Focus}, saved.State, err
}

// CreateCheckpoint bookmarks the session's moment and selection.
func (m *Manager) CreateCheckpoint(ctx context.Context, request CheckpointRequest) (Checkpoint, error) {
	name := strings.TrimSpace(request.Name)
	if len(name) > maxCheckpointName {
		return Checkpoint{}, fault.New(fault.Limit, "A checkpoint's name can be %d bytes long.", maxCheckpointName).Then("Put the rest in a note.")
	}
	return locked(ctx, m, request.Ref, func(ctx context.Context, s *Session) (Checkpoint, error) {
		return m.saveCheckpoint(ctx, s, name, m.focusInTurn(ctx, s))
	})
}

// addCheckpoint is for a call that holds the session's replay, and so cannot take it again to name the line.
func (m *Manager) addCheckpoint(ctx context.Context, s *Session, name string) (Checkpoint, error) {
	focus, _ := m.storedFocus(s)
	return m.saveCheckpoint(ctx, s, name, focus)
}

func (m *Manager) saveCheckpoint(ctx context.Context, s *Session, name string, focus view.Focus) (Checkpoint, error) {
	state, err := json.Marshal(bookmark{State{Stop: s.Stop, Selection: s.Selection}, &focus})
	if err != nil {
		return Checkpoint{}, err
	}
	row := store.Checkpoint{Name: name, Moment: s.At.String(), State: string(state)}
	if row.ID, err = m.store.AddCheckpoint(ctx, s.Row.ID, row); err != nil {
		return Checkpoint{}, err
	}
	checkpoint, _, err := m.readCheckpoint(s, row)
	return checkpoint, err
}

// AllCheckpoints returns a session's checkpoints, even if it is closed.
func (m *Manager) AllCheckpoints(ctx context.Context, s *Session) (all []Checkpoint, err error) {
	rows, err := m.store.Checkpoints(ctx, s.Row.ID)
	for _, row := range rows {
		checkpoint, _, err := m.readCheckpoint(s, row)
		if err != nil {
			return nil, err
		}
		all = append(all, checkpoint)
	}
	return all, err
}

// ListCheckpoints returns a page of a session's checkpoints.
func (m *Manager) ListCheckpoints(ctx context.Context, request PagedRef) (list Checkpoints, err error) {
	s, err := m.LoadOpen(ctx, request.Ref)
	if err != nil {
		return list, err
	}
	all, err := m.AllCheckpoints(ctx, s)
	if err != nil {
		return list, err
	}
	list.Checkpoints, list.More, err = view.PageOf(all, request.Page)
	return list, err
}

func (m *Manager) findCheckpoint(ctx context.Context, s *Session, id int) (Checkpoint, State, error) {
	rows, err := m.store.Checkpoints(ctx, s.Row.ID)
	if err != nil {
		return Checkpoint{}, State{}, err
	}
	for _, row := range rows {
		if row.ID == id {
			return m.readCheckpoint(s, row)
		}
	}
	return Checkpoint{}, State{}, fault.New(fault.NotFound, "There is no checkpoint %d.", id).Then("Call checkpoint_list to see them.")
}

// RestoreCheckpoint moves the session to a checkpoint's moment and selection.
func (m *Manager) RestoreCheckpoint(ctx context.Context, request CheckpointRef) (Checkpoint, error) {
	return withAnywhere(ctx, m, request.Ref, func(ctx context.Context, l *live) (Checkpoint, error) {
		return l.restoreCheckpoint(ctx, request.CheckpointID)
	})
}

func (l *live) restoreCheckpoint(ctx context.Context, id int) (Checkpoint, error) {
	checkpoint, state, err := l.findCheckpoint(ctx, l.Session, id)
	if err != nil {
		return checkpoint, err
	}
	at, err := moment.Parse(checkpoint.Moment)
	if err != nil {
		return checkpoint, err
	}
	if err := l.jump(ctx, at, &state.Selection); err != nil {
		return checkpoint, err
	}
	l.At, l.Stop, l.Selection = at, state.Stop.requoted(l.finder()), state.Selection
	l.Stop.Note = fmt.Sprintf("Restored from checkpoint %d.", id)
	return checkpoint, nil
}

// DeleteCheckpoint removes a checkpoint.
func (m *Manager) DeleteCheckpoint(ctx context.Context, request CheckpointRef) (Checkpoint, error) {
	return locked(ctx, m, request.Ref, func(ctx context.Context, s *Session) (Checkpoint, error) {
		return m.deleteCheckpoint(ctx, s, request.CheckpointID)
	})
}

func (m *Manager) deleteCheckpoint(ctx context.Context, s *Session, id int) (Checkpoint, error) {
	checkpoint, _, err := m.findCheckpoint(ctx, s, id)
	if err != nil {
		return checkpoint, err
	}
	return checkpoint, m.store.DeleteCheckpoint(ctx, s.Row.ID, id)
}
