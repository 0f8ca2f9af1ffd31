package tools

import (
	"context"
	"slices"

	"github.com/rrscope/rrscope/app"
	"github.com/rrscope/rrscope/app/jobs"
	"github.com/rrscope/rrscope/app/session"
)

// debugTools are the tools that drive and inspect a session.
func debugTools(a *app.App, running *jobs.Jobs) []Tool {
	s := a.Sessions
	return slices.Concat(sessionTools(s), motionTools(s, running), pointTools(s), inspectTools(s, a.Queries), checkpointTools(s), rawTools(s))
}

func sessionTools(s *session.Manager) []Tool {
	return []Tool{
		declare(About{Name: "session_create", Core: true, Description: "Open a debugging session at the start of a recorded process. " +
			"To start at the failure instead, call diagnose. Next, set a breakpoint and continue, or ask calls. " +
			"A session survives restarts of the service, and follows its process through exec."}, s.Create),
		declare(About{Name: "session_list", ReadOnly: true, Description: "List the open sessions, newest first. " +
			"Use it to pick up an investigation: every one can be used at once, where it was left."}, s.List),
		declare(About{Name: "session_close", Description: "Close a session and end its processes. " +
			"Its notes, report and calls stay in the history."}, s.Close),
	}
}

func checkpointTools(s *session.Manager) []Tool {
	return []Tool{
		declare(About{Name: "checkpoint_create", Description: "Bookmark the session's moment, thread and frame, for checkpoint_restore " +
			"and the dashboard. It costs nothing and survives restarts."}, s.CreateCheckpoint),
		declare(About{Name: "checkpoint_restore", Description: "Return to a checkpoint, forwards or backwards. Breakpoints on the way do not stop it."},
			s.RestoreCheckpoint),
		declare(About{Name: "checkpoint_delete", Destructive: true, Description: "Delete one of the session's checkpoints."}, s.DeleteCheckpoint),
		declare(About{Name: "checkpoint_list", ReadOnly: true, Description: "List the session's checkpoints, with their moments and places."},
			s.ListCheckpoints),
	}
}

type replayInput struct {
	TraceDir string `json:"rr_trace_dir" jsonschema:"A trace's folder or name. ~ is your home."`
}

func rawTools(s *session.Manager) []Tool {
	return []Tool{
		declare(About{Name: "info", ReadOnly: true, Description: "Run one of gdb's info commands and return its text."}, s.Info),
		declare(About{Name: "gdb_raw", Description: "Run any gdb command, when no other tool does what you need: ptype, disassemble, until, " +
			"dprintf, python. It waits for a command that moves to stop, and the session follows its moves, selection and breakpoints."}, s.Raw),
		declare(About{Name: "rr_replay", Description: "For clients of rr-mcp-server: open a trace as your token's one implicit session, " +
			"closing the last. Then call run_cmd. Otherwise prefer diagnose or session_create."},
			func(ctx context.Context, in replayInput) (session.Replayed, error) {
				return s.Replay(ctx, in.TraceDir), nil
			}),
		declare(About{Name: "run_cmd", Description: "For clients of rr-mcp-server: run a gdb command in the session that rr_replay opened, " +
			"and wait for it to finish. Otherwise prefer gdb_raw."},
			func(ctx context.Context, in session.CommandRequest) (session.CommandResult, error) {
				return s.RunCommand(ctx, in.Cmd), nil
			}),
		declare(About{Name: "read_file", ReadOnly: true, Description: "Read a range of lines from a file in the workspace. " +
			"For the source around a stop, source_list is simpler."},
			func(_ context.Context, in session.FileRequest) (session.FileText, error) {
				return s.ReadFile(in), nil
			}),
	}
}
