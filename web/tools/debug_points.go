package tools

import (
	"context"

	"github.com/rrscope/rrscope/app/session"
)

func pointTools(s *session.Manager) []Tool {
	change := func(about About, change session.Change) Tool {
		return declare(about, func(ctx context.Context, in session.PointRequest) (session.PointChanged, error) {
			return s.ChangePoint(ctx, in, change)
		})
	}
	return []Tool{
		declare(About{Name: "breakpoint_set", Core: true, Description: "Set a breakpoint, which stops continue and reverse_continue alike. " +
			"To see every hit at once instead of stopping at each, use calls."}, s.SetBreakpoint),
		declare(About{Name: "watchpoint_set", Core: true, Description: "Watch the memory that an expression names now, in every thread and " +
			"beyond its scope. Then reverse_continue stops at the last change to it, and continue at the next. " +
			"Up to 32 bytes can be watched in all. value_origin and value_history do this for you."}, s.SetWatchpoint),
		declare(About{Name: "catch", Description: "Stop, in either direction, at each C++ throw or catch, system call or signal."}, s.Catch),
		declare(About{Name: "breakpoint_list", ReadOnly: true, Description: "List the session's breakpoints, watchpoints and catchpoints."}, s.ListPoints),
		change(About{Name: "breakpoint_delete", Core: true, Destructive: true, Description: "Delete a breakpoint, watchpoint or catchpoint."}, session.Delete),
		change(About{Name: "breakpoint_enable", Description: "Enable a breakpoint, watchpoint or catchpoint."}, session.Enable),
		change(About{Name: "breakpoint_disable", Description: "Disable a breakpoint, watchpoint or catchpoint, and keep it for later."}, session.Disable),
		declare(About{Name: "handle_signal", Description: "Choose whether a signal stops continue and reverse_continue. " +
			"Use it to silence one that the program handles itself."}, s.HandleSignal),
	}
}
