package session

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

// This file serves clients of rr-mcp-server, whose three tools take no session id and report failure in their result.

const maxCommandResult = 6144

// Outcome is how those tools report success.
type Outcome struct {
	Succ   bool   `json:"succ"`
	ErrMsg string `json:"err_msg"`
}

func outcome(err error) Outcome {
	if err != nil {
		return Outcome{ErrMsg: err.Error()}
	}
	return Outcome{Succ: true}
}

// Replayed is the result of rr_replay.
type Replayed struct {
	Outcome
	Result    string `json:"result"`
	SessionID string `json:"session_id,omitempty" jsonschema:"for the other tools"`
}

// Replay opens the caller's implicit session, and closes the one before it.
func (m *Manager) Replay(ctx context.Context, trace string) Replayed {
	previous, missing := m.store.ImplicitSession(ctx, caller.Name(ctx))
	created, err := m.create(ctx, CreateRequest{Trace: trace}, true)
	if err != nil {
		return Replayed{Outcome: outcome(err)}
	}
	if missing == nil {
		_, err = m.Close(ctx, Ref{previous.ID})
	}
	return Replayed{outcome(err), strings.TrimSpace("Replaying " + created.Trace + ". " + created.Hint), created.SessionID}
}

// CommandRequest is a command for the implicit session.
type CommandRequest struct {
	Cmd  string          `json:"cmd" jsonschema:"A gdb command."`
	Self json.RawMessage `json:"self,omitempty" jsonschema:"Ignored. rr-mcp-server required it."`
}

// CommandResult is the result of run_cmd.
type CommandResult struct {
	Outcome
	Cmd       string `json:"cmd"`
	CmdResult string `json:"cmd_result"`
	SessionID string `json:"session_id,omitempty"`
	Moment    string `json:"moment,omitempty" jsonschema:"where the session is, if the command moved it"`
}

// RunCommand runs a gdb command in the caller's implicit session.
func (m *Manager) RunCommand(ctx context.Context, command string) CommandResult {
	result := CommandResult{Cmd: view.Shorten(command, MaxExpression)}
	row, err := m.store.ImplicitSession(ctx, caller.Name(ctx))
	if errors.Is(err, store.ErrNotFound) {
		err = errors.New("No replay session started") //nolint:staticcheck // clients match this text
	}
	var raw RawResult
	if err == nil {
		raw, err = m.Raw(ctx, RawRequest{Ref: Ref{row.ID}, Command: command})
	}
	if result.Outcome, result.SessionID = outcome(err), row.ID; err == nil {
		result.CmdResult = view.Shorten(strings.TrimSpace(command)+"\n"+raw.Output+string(raw.Result), maxCommandResult)
	}
	if raw.Stop != nil {
		result.Moment = raw.Stop.Moment
	}
	return result
}

// FileRequest chooses lines of a file.
type FileRequest struct {
	FilePath  string `json:"file_path" jsonschema:"A file in the workspace."`
	StartLine int    `json:"start_line" jsonschema:"The first line, from 1."`
	EndLine   int    `json:"end_line" jsonschema:"The last line."`
}

// FileText is the result of read_file.
type FileText struct {
	Outcome
	FileRequest
	Content string `json:"content"`
	Note    string `json:"note,omitempty"`
}

// ReadFile returns lines of a file that a sandbox could read.
func (m *Manager) ReadFile(request FileRequest) FileText {
	lines, err := m.fileLines(request)
	result := FileText{Outcome: outcome(err), FileRequest: request}
	var cut bool
	if result.Content, cut = view.Clip(view.Printable(strings.Join(lines, "")), view.Budget); cut {
		result.Note = "This is cut short. Ask for fewer lines."
	}
	return result
}

func (m *Manager) fileLines(request FileRequest) ([]string, error) {
	file, err := m.sources.Read(m.cfg.Resolve(strings.TrimSpace(request.FilePath)))
	if err != nil {
		return nil, err
	}
	last := min(request.EndLine, len(file.Lines))
	if request.StartLine < 1 || request.StartLine > last {
		return nil, fault.New(fault.Invalid, "Lines %d to %d are not a range within %s, which has %d.",
			request.StartLine, request.EndLine, file.Path, len(file.Lines))
	}
	return file.Lines[request.StartLine-1 : last], nil
}
