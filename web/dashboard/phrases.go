package dashboard

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/rrscope/rrscope/app/view"
)

// A phrase says how a tool's call reads: "Printed" `total` "42".
type phrase struct {
	verb     string
	argument string                    // the one that names its subject
	result   func(reply object) string // nil for the reply's own sentence, if it has one
}

var phrases = map[string]phrase{
	"record":          {"Recorded", "command", nil},
	"traces_list":     {"Listed the traces", "", total("trace")},
	"trace_info":      {"Looked at the trace", "trace", says("The program %s.", "ending")},
	"trace_processes": {"Listed the processes", "trace", total("process")},
	"trace_delete":    {"Deleted the trace", "trace", nil},
	"trace_upload":    {"Uploaded the trace", "trace", nil},
	"trace_download":  {"Downloaded the trace", "trace", nil},
	"sign_in":         {"Signed in to the dashboard", "", nil},

	"diagnose":      {"Diagnosed", "trace", says("%s", "failure")},
	"value_origin":  {"Traced the origin of", "expression", nil},
	"value_history": {"Listed the writes to", "expression", total("write")},
	"allocation":    {"Followed the heap block of", "expression", nil},
	"calls":         {"Listed the hits of", "location", total("hit")},
	"call_trace":    {"Traced the current call", "", says("%s", "ending")},
	"output":        {"Read the output", "pattern", total("line")},
	"note":          {"Wrote a note", "", nil},
	"report":        {"Made the report", "", nil},
	"wait":          {"Waited for a long call", "", func(object) string { return "It had finished." }},

	"session_create": {"Opened a session on", "trace", says("At the start of `%s`.", "program")},
	"session_list":   {"Listed the sessions", "", count("sessions", "session")},
	"session_close":  {"Closed the session", "", nil},
	"rr_replay":      {"Opened a session on", "rr_trace_dir", nil},

	"goto":             {"Went to a moment", "", says("`%s`", "source")},
	"continue":         {"Ran forwards", "", nil},
	"reverse_continue": {"Ran backwards", "", nil},
	"step":             {"Stepped forwards, into calls", "count", stepped},
	"reverse_step":     {"Stepped backwards, into calls", "count", stepped},
	"next":             {"Stepped forwards", "count", stepped},
	"reverse_next":     {"Stepped backwards", "count", stepped},
	"stepi":            {"Stepped forwards by instruction, into calls", "count", stepped},
	"reverse_stepi":    {"Stepped backwards by instruction, into calls", "count", stepped},
	"nexti":            {"Stepped forwards by instruction", "count", stepped},
	"reverse_nexti":    {"Stepped backwards by instruction", "count", stepped},
	"finish":           {"Ran to the function's return", "", nil},
	"reverse_finish":   {"Went back to the function's call", "", stepped},
	"run_to_event":     {"Went to event", "event", nil},
	"when":             {"Asked for the position", "", says("Event %s.", "event")},
	"interrupt":        {"Interrupted", "", nil},

	"breakpoint_set":     {"Set a breakpoint at", "location", says("Breakpoint %s.", "breakpoint_id")},
	"watchpoint_set":     {"Watched", "expression", says("It is now `%s`.", "value")},
	"catch":              {"Set a catchpoint on", "event", says("Catchpoint %s.", "catchpoint_id")},
	"breakpoint_list":    {"Listed the breakpoints", "", count("breakpoints", "breakpoint")},
	"breakpoint_delete":  {"Deleted breakpoint", "breakpoint_id", nil},
	"breakpoint_enable":  {"Enabled breakpoint", "breakpoint_id", nil},
	"breakpoint_disable": {"Disabled breakpoint", "breakpoint_id", nil},
	"handle_signal":      {"Changed the handling of", "signal", nil},

	"checkpoint_create":  {"Saved a checkpoint", "name", says("Checkpoint %s.", "checkpoint_id")},
	"checkpoint_restore": {"Returned to checkpoint", "checkpoint_id", says("%s", "name")},
	"checkpoint_delete":  {"Deleted checkpoint", "checkpoint_id", says("%s", "name")},
	"checkpoint_list":    {"Listed the checkpoints", "", count("checkpoints", "checkpoint")},

	"backtrace":      {"Read the stack", "", stack},
	"frame_select":   {"Selected frame", "frame_num", says("`%s`", "function")},
	"print":          {"Printed", "expression", says("`%s`", "value")},
	"locals":         {"Read the locals", "", variables("locals")},
	"args":           {"Read the arguments", "", variables("args")},
	"registers":      {"Read the registers", "", registers},
	"examine_memory": {"Read the memory at", "address", memory},
	"find_in_memory": {"Searched memory for", "pattern", count("addresses", "match")},
	"threads_list":   {"Listed the threads", "", count("threads", "thread")},
	"thread_select":  {"Selected thread", "thread_id", nil},
	"source_list":    {"Read the source", "location", says("`%s`", "file")},
	"source_path":    {"Looked for the source", "filename", says("`%s`", "fullpath")},
	"source_files":   {"Listed the source files", "contains", count("files", "file")},
	"read_file":      {"Read the file", "file_path", nil},
	"info":           {"Asked gdb for info", "subcommand", says("`%s`", "output")},
	"gdb_raw":        {"Ran in gdb", "command", says("`%s`", "output")},
	"run_cmd":        {"Ran in gdb", "cmd", says("`%s`", "cmd_result")},
}

func ownSentence(reply object) string {
	return cmp.Or(reply.text("summary"), reply.text("description"), reply.text("note"))
}

func says(format, name string) func(object) string {
	return func(reply object) string {
		if value := strings.TrimSpace(reply.text(name)); value != "" {
			return fmt.Sprintf(format, view.Shorten(value, maxResult-len(format)))
		}
		return cmp.Or(reply.text("error"), ownSentence(reply))
	}
}

func count(name, noun string) func(object) string {
	return func(reply object) string { return plural(len(field[[]json.RawMessage](reply, name)), noun) + "." }
}

func total(noun string) func(object) string {
	return func(reply object) string {
		if reply.text("complete") == "false" {
			return plural(reply.number("total"), noun) + " so far."
		}
		return plural(reply.number("total"), noun) + "."
	}
}

// stepped shows the line reached, unless something else ended the step.
func stepped(reply object) string {
	if reply.text("reason") == "end-stepping-range" {
		return says("`%s`", "source")(reply)
	}
	return ownSentence(reply)
}

const itemsInLine = 5

func inLine[T any](items []T, separator string, show func(T) string) string {
	var shown []string
	for _, item := range items[:min(len(items), itemsInLine)] {
		shown = append(shown, "`"+view.Shorten(show(item), 50)+"`")
	}
	if len(items) > itemsInLine {
		shown = append(shown, fmt.Sprintf("%d more", len(items)-itemsInLine))
	}
	return cmp.Or(strings.Join(shown, separator), "None.")
}

func stack(reply object) string {
	return inLine(field[[]view.Place](reply, "frames"), " ← ", func(p view.Place) string { return cmp.Or(string(p.Function), "??") })
}

func variables(name string) func(object) string {
	return func(reply object) string {
		return inLine(field[[]view.Var](reply, name), ", ", func(v view.Var) string { return v.Name + " = " + string(v.Value) })
	}
}

func registers(reply object) string {
	return says("`rip = %s`", "rip")(field[object](reply, "registers"))
}

func memory(reply object) string {
	return inLine(field[[][]string](reply, "data"), " ", func(row []string) string { return strings.Join(row, " ") })
}
