package web

import (
	"context"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Clients cut instructions at 2 KB, and some show a model nothing else until it asks for a tool.
const instructions = `rrscope records a Linux program with rr and lets you debug the recording forwards and backwards. ` +
	`Use it for a failing or flaky test, a crash, a wrong result or a hang in C, C++, Rust or Go. Build with debug info (-g).

The short path:
1. record(command, cwd) runs what you would type (cargo test, go test ./..., ctest, ./prog) and returns a trace. For a flaky failure add until_failure and chaos; races names a data race, even in a run that passed. traces_list shows existing traces.
2. diagnose(trace) finds the test, process and thread that failed, and returns a session_id opened there with the stack, locals and source.
3. Make the call in its next field: value_origin(session_id, expression) follows a bad value back to the line that made it, and allocation shows where a dangling pointer was freed and reused.
   If only the output is wrong, start with output_origin(trace, text), and follow its next.
4. note(session_id, text) saves your conclusion for the person who reviews it, and report(session_id) writes it up.

Ask about the whole run instead of stepping: calls lists every hit of a function or line with its values, value_history every write to a variable, call_tree the calls under a call, call_trace one call line by line, and why the branches that decided whether a line ran.

If some run goes right (other input, other tests, an older build, a lucky schedule), compare(trace, passing) shows where the two part.

Every stop and result has a moment; goto(session_id, moment) goes exactly there. Breakpoints, watchpoints, print, and stepping in both directions work as in gdb. A replay is the same every time, and sessions survive a restart.

A call that takes over 45 s answers {"status": "running", "job_id": ...}: call wait(job_id), or interrupt to stop it. A long reply is cut and says how to get the rest. Paths are the same as in your workspace. Read rr://guide for more.`

type prompt struct {
	name, title, description string
	task, steps              string // task has a place for the command
}

var prompts = []prompt{
	{
		name: "debug_crash", title: "Debug a crash", description: "Record a crashing program and work back to the line at fault.",
		task: "Find the root cause of the crash in: %s",
		steps: `1. Call record with the command, unless it is already a trace. Then call diagnose on the trace.
2. Make the call in its next field. If another value looks wrong, call value_origin on that, or allocation if it points into freed memory.
3. Check the answer: goto the moment of the suspect write and read the source and locals there.`,
	},
	{
		name: "debug_wrong_result", title: "Debug a wrong result", description: "Trace a wrong value or wrong output back to where it was computed.",
		task: "Find out why this gives a wrong result: %s",
		steps: `1. Call record with the command, unless it is already a trace. Then call output_origin with the wrong text, as it was printed.
2. Read its suspects and its chain, and make the call in its next field for as long as the values look wrong.
3. If a total was built up over time, value_history lists each write. If the wrong lines ran, why gives the branches that decided.
4. If a similar run is right, record that too and call compare. call_tree finds the first call with a wrong result, and call_trace shows that call line by line.`,
	},
	{
		name: "debug_flaky_test", title: "Debug a flaky test", description: "Catch a rare failure once, then replay it as often as needed.",
		task: "Catch and explain the intermittent failure of: %s",
		steps: `1. Call record with the command, chaos true and until_failure 100. If it answers "running", call wait. It keeps the failing run, and one that passed for compare.
2. Call diagnose on the trace. For a hang it says what each thread waits on.
3. If the program has threads, call races: it names the variable and the two lines. It works on the run that passed too, and its next then records a run in which the race strikes.
4. Otherwise call compare on the trace, for where it parts from the run that passed, or value_history on the state that went wrong.`,
	},
}

const promptEnding = "Finish by saving the cause and its moment with note. Then tell me the faulty line, the evidence and the fix."

func addPrompts(server *mcp.Server) {
	for _, p := range prompts {
		server.AddPrompt(&mcp.Prompt{Name: p.name, Title: p.title, Description: p.description, Arguments: []*mcp.PromptArgument{
			{Name: "command", Description: "The command to run, or the name of a trace.", Required: true},
			{Name: "details", Description: "What you expected, and what happened instead."},
		}}, p.get)
	}
}

func (p prompt) get(_ context.Context, request *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
	command := strings.TrimSpace(request.Params.Arguments["command"])
	if command == "" {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "This prompt needs command: what to run, or the name of a trace."}
	}
	task := strings.TrimSpace(fmt.Sprintf(p.task, command) + "\n" + request.Params.Arguments["details"])
	text := task + "\n\nUse the rrscope tools.\n" + p.steps + "\n\n" + promptEnding
	return &mcp.GetPromptResult{
		Description: p.description,
		Messages:    []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: text}}},
	}, nil
}
