package tools

import "github.com/rrscope/rrscope/app"

// queryTools ask about a whole recording. They come first, because they are the short way to a cause.
func queryTools(a *app.App) []Tool {
	q := a.Queries
	return []Tool{
		declare(About{Name: "diagnose", Core: true, Description: "Start here. Finds what failed in a trace, in whichever process and thread: " +
			"a failed test (GoogleTest, Catch2, cargo test, go test, pytest), a signal, abort, assertion, uncaught exception, panic, sanitizer report, non-zero exit or hang. Opens a session there with your own " +
			"code's frame selected, and returns the failure in a sentence, its stack, locals, source and last output. " +
			"For a test it opens on the failed assertion and gives the actual and expected values; `tests` lists the other failed tests, and `test` chooses one. " +
			"Then make the call in `next`, exactly as given: it usually names the cause."}, q.Diagnose),
		declare(About{Name: "output_origin", Core: true, Description: "Start here when nothing crashed but the output is wrong. Give the wrong text as " +
			"it was printed. Follows it back through buffers and formatting (printf, iostreams, Rust's and Go's fmt) to the program's own value, " +
			"opens a session on the line that printed it, and goes on as value_origin does. For fixed text it gives the branch that led to printing it. " +
			"If a run of the program that went right has been recorded, `suspects` ranks the lines by how the two differ. Then make the call in `next`."}, q.OutputOrigin),
		declare(About{Name: "value_origin", Core: true, ReadOnly: true, Description: "Find where a wrong value came from. Follows it backwards " +
			"through assignments, calls, copies and arithmetic with constants, across threads, forks, shared memory, pipes, sockets and files. " +
			"Read `suspects` first: a lossy conversion, an overflow, a lost update, a dangling pointer or a value never initialised. " +
			"The chain ends with the operands of a computation, or with the branch that chose a constant, and `next` follows the likeliest. " +
			"Each hop has its line and a moment for goto. The session does not move."}, q.Origin),
		declare(About{Name: "value_history", Core: true, ReadOnly: true, Description: "List every write to a variable or other memory, oldest " +
			"first, with the value before and after, the line, the thread and a moment for goto. Use it when a total or a state went wrong " +
			"at some point and you do not know when. `condition`, such as new < 0, finds the write among millions. The session does not move."}, q.History),
		declare(About{Name: "allocation", Core: true, ReadOnly: true, Description: "For a pointer, tell the life of the heap block that it points " +
			"into: each allocation, free and reuse up to now, with stacks. Use it for a use after free or a double free. " +
			"Covers malloc and new. The session does not move."}, q.Allocation),
		declare(About{Name: "calls", Core: true, ReadOnly: true, Description: "Print debugging with no rebuild: list every hit of a function or " +
			"line in the session's process, with its arguments, any expressions in `print`, optionally its caller and result, and a moment for goto. " +
			"Narrow it with `condition`. The session does not move."}, q.Calls),
		declare(About{Name: "why", Core: true, ReadOnly: true, Description: "Find why a line ran, or why it never did. Returns the branches " +
			"that decided it, nearest first and up through the callers, each with the way it went, its operands' values and a moment. " +
			"If the line's function was never called, it goes on to the branch that skipped the call. The session does not move."}, q.Why),
		declare(About{Name: "compare", Core: true, Description: "Find where a failing run parts from a passing one: the same command on a good day, " +
			"other input, an earlier build, or the tests that passed in the same trace. Returns your lines that ran in only one, the most suspect first, " +
			"each with a moment and the branch that decided it; and where the same lines ran, the first calls whose arguments or results differ. " +
			"For a wrong result, give the wrong output as `text`. Opens a session in each run."}, q.Compare),
		declare(About{Name: "call_trace", Core: true, ReadOnly: true, Description: "Show the selected frame's call from entry to return in one " +
			"reply: each line that ran, which way each condition went, the locals that it changed, what it wrote through pointers, and the return value, " +
			"with loops folded. `watch` adds expressions to follow. Use it instead of many calls of next. The session does not move."}, q.CallTrace),
		declare(About{Name: "call_tree", Core: true, ReadOnly: true, Description: "Show the calls under a call, each with its arguments, its result " +
			"and a moment. Inlined calls are marked, and library internals and repeats are folded. Use it to find which call first gave a wrong " +
			"result, then call_trace at its moment. The session does not move."}, q.CallTree),
		declare(About{Name: "races", Core: true, Description: "Find the data races of a recorded C, C++ or Rust program, or the lost updates of a Go one, with no rebuild, " +
			"even in a run that passed. Use it for a flaky test, or a wrong count in a threaded program. Each race has the variable and both accesses " +
			"with their lines, threads, locks and moments, and says whether an update was really lost. " +
			"For a run that passed, `next` records again with the threads preempted at the race, which makes it fail."}, q.Races),
		declare(About{Name: "output", Core: true, ReadOnly: true, Description: "List what all the processes of a trace wrote to stdout and " +
			"stderr, each line with the moment at which it was written. With a pattern, or for a short output, `printed` has the line of code " +
			"that printed it. Give a wrong line to output_origin."}, q.Output),
		declare(About{Name: "note", Core: true, Description: "Write down a finding or a conclusion, tied to the moment that shows it. " +
			"A person sees notes first on the dashboard, and they go into the report."}, q.Note),
		declare(About{Name: "note_delete", Destructive: true, Description: "Remove a note that turned out to be wrong. " +
			"To correct one, call note with its note_id."}, q.RemoveNote),
		declare(About{Name: "report", Core: true, ReadOnly: true, Description: "Write up a session as Markdown for a bug tracker: the failure, " +
			"your notes, and the evidence from the queries that you ran. Add a note with your conclusion first."}, q.Report),
	}
}
