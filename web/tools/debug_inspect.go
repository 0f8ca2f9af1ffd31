package tools

import (
	"context"

	"github.com/rrscope/rrscope/app/query"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
)

type localsOutput struct {
	Locals []view.Var `json:"locals"`
	Note   string     `json:"note,omitempty"`
	view.More
}

type argsOutput struct {
	Args []view.Var `json:"args"`
	Note string     `json:"note,omitempty"`
	view.More
}

func inspectTools(s *session.Manager, q *query.Service) []Tool {
	return []Tool{
		declare(About{Name: "backtrace", Core: true, ReadOnly: true, Description: "List the selected thread's stack, newest frame first. " +
			"Then frame_select one to look inside it."}, s.Backtrace),
		declare(About{Name: "frame_select", Core: true, Description: "Choose the stack frame in which print, locals, watchpoint_set and the " +
			"queries evaluate expressions. Moving selects frame 0 again."}, s.SelectFrame),
		declare(About{Name: "print", Core: true, ReadOnly: true, Description: "Evaluate an expression in the selected frame. It reads and shows C++, " +
			"Rust and Go containers, strings, Options and interfaces as the source would, and Python objects by value. A function call runs in a throwaway copy of the process. " +
			"If the value is wrong, call value_origin on it."}, s.Print),
		declare(About{Name: "value_open", ReadOnly: true, Description: "List a value's members or elements, one level and one page at a " +
			"time, each with an expression for it. Use it for a container too large to print. The cursor is a position, so any can be given."}, s.OpenValue),
		declare(About{Name: "locals", Core: true, ReadOnly: true, Description: "List the selected frame's arguments and local variables, " +
			"briefly. Use print for one in full."},
			func(ctx context.Context, in session.PagedRef) (localsOutput, error) {
				found, err := s.Variables(ctx, in, false)
				return localsOutput{found.Variables, found.Note, found.More}, err
			}),
		declare(About{Name: "args", ReadOnly: true, Description: "List the selected frame's arguments."},
			func(ctx context.Context, in session.PagedRef) (argsOutput, error) {
				found, err := s.Variables(ctx, in, true)
				return argsOutput{found.Variables, found.Note, found.More}, err
			}),
		declare(About{Name: "registers", ReadOnly: true, Description: "Show the selected frame's registers, in hex."}, s.Registers),
		declare(About{Name: "examine_memory", ReadOnly: true, Description: "Show raw memory as numbers, strings or instructions."}, s.ExamineMemory),
		declare(About{Name: "find_in_memory", ReadOnly: true, Description: "Search a range of memory for values or a string."}, s.FindInMemory),
		declare(About{Name: "threads_list", ReadOnly: true, Description: "List the threads that exist at this moment, and where each is."}, s.ListThreads),
		declare(About{Name: "thread_select", Description: "Choose the thread whose stack and variables are shown. It does not move the session."}, s.SelectThread),
		declare(About{Name: "goroutines_list", ReadOnly: true, Description: "List a Go program's goroutines at this moment: the state of each, " +
			"what it waits on, who started it and where it is. Then goroutine_select one."}, s.ListGoroutines),
		declare(About{Name: "goroutine_select", Description: "Choose the goroutine whose stack and variables are shown, and select its " +
			"innermost frame of your own code. It does not move the session."}, s.SelectGoroutine),
		declare(About{Name: "source_list", Core: true, ReadOnly: true, Description: "Show the source around the selected frame, a function or a line, " +
			"with how often each line ran in the whole process. For a line that ran too often or never, call why."}, q.ListSource),
		declare(About{Name: "source_path", ReadOnly: true, Description: "Say where a source file is: the selected frame's, or one that you name."}, s.SourcePath),
		declare(About{Name: "source_files", ReadOnly: true, Description: "List the source files in the debug info that is loaded, your own first."}, s.SourceFiles),
	}
}
