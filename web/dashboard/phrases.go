package dashboard

// A phrase says how a tool's call reads: "Printed" `total` "42".
type phrase struct {
	verb     string
	argument string // the one that names its subject
	result   result // nil for the reply's own sentence, if it has one
}

var phrases = map[string]phrase{
	"record":          {"Recorded", "command", nil},
	"traces_list":     {"Listed the traces", "", total("trace")},
	"trace_info":      {"Looked at the trace", "trace", says("The program %s.", "ending")},
	"trace_processes": {"Listed the processes", "trace", total("process")},
	"trace_delete":    {"Deleted the trace", "trace", nil},
	"trace_upload":    {"Uploaded the trace", "trace", nil},
	"trace_download":  {"Downloaded the trace", "trace", nil},
	"token_create":    {"Created the token", "name", nil},
	"token_revoke":    {"Revoked the token", "name", nil},
	"sign_in":         {"Signed in to the dashboard", "", nil},

	"diagnose":      {"Diagnosed", "trace", says("%s", "failure")},
	"output_origin": {"Traced the origin of the output", "text", originFound},
	"value_origin":  {"Traced the origin of", "expression", originFound},
	"value_history": {"Listed the writes to", "expression", total("write")},
	"allocation":    {"Followed the heap block of", "expression", blockState},
	"calls":         {"Listed the hits of", "location", total("hit")},
	"why":           {"Looked for the branches behind", "location", says("%s", "summary")},
	"compare":       {"Compared with", "passing", says("%s", "summary")},
	"call_tree":     {"Listed the calls under", "location", says("%s", "summary")},
	"call_trace":    {"Traced the current call", "", callEnding},
	"races":         {"Looked for races in", "trace", racesFound},
	"output":        {"Read the output", "pattern", total("line")},
	"note":          {"Wrote a note", "", nil},
	"note_delete":   {"Removed note", "note_id", nil},
	"report":        {"Made the report", "", nil},
	"wait":          {"Waited for a long call", "", func(object) []span { return sentence("It had finished.") }},

	lookAtFrame:  {"Looked at a moment", "", nil},
	lookAtValue:  {"Looked at the value of", "expression", quotes("= ", "value", "")},
	lookAtLines:  {"Looked at the lines that a call ran", "", nil},
	lookAtCounts: {"Looked at how often lines ran", "", nil},
	lookAtStep:   {"Looked one step away, by", "step", nil},

	"session_create": {"Opened a session on", "trace", quotes("At the start of ", "program", ".")},
	"session_list":   {"Listed the sessions", "", count("sessions", "session")},
	"session_close":  {"Closed the session", "", nil},
	"rr_replay":      {"Opened a session on", "rr_trace_dir", nil},

	"session_copy":    {"Took over in an editor", "", nil},
	"gdb_attach":      {"Took over in gdb", "", nil},
	"gdb_files":       {"Downloaded the symbols and sources", "", nil},
	"gdb_detach":      {"Left gdb", "", nil},
	"source_download": {"Downloaded the source", "file", nil},

	"goto":             {"Went to a moment", "", lineReached},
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
	"watchpoint_set":     {"Watched", "expression", quotes("It is now ", "value", ".")},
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

	"backtrace":        {"Read the stack", "", stack},
	"frame_select":     {"Selected frame", "frame_num", quotes("", "function", "")},
	"print":            {"Printed", "expression", quotes("= ", "value", "")},
	"value_open":       {"Opened", "expression", quotes("= ", "value", "")},
	"locals":           {"Read the locals", "", variables("locals")},
	"args":             {"Read the arguments", "", variables("args")},
	"registers":        {"Read the registers", "", registers},
	"examine_memory":   {"Read the memory at", "address", memory},
	"find_in_memory":   {"Searched memory for", "pattern", count("addresses", "match")},
	"threads_list":     {"Listed the threads", "", count("threads", "thread")},
	"thread_select":    {"Selected thread", "thread_id", nil},
	"goroutines_list":  {"Listed the goroutines", "", total("goroutine")},
	"goroutine_select": {"Selected goroutine", "goroutine_id", nil},
	"source_list":      {"Read the source", "location", quotes("", "file", "")},
	"source_path":      {"Looked for the source", "filename", quotes("", "fullpath", "")},
	"source_files":     {"Listed the source files", "contains", count("files", "file")},
	"read_file":        {"Read the file", "file_path", nil},
	"info":             {"Asked gdb for info", "subcommand", quotes("", "output", "")},
	"gdb_raw":          {"Ran in gdb", "command", quotes("", "output", "")},
	"run_cmd":          {"Ran in gdb", "cmd", quotes("", "cmd_result", "")},
}

// unnamed is what a call is about if its phrase's argument is left out.
var unnamed = map[string]string{"why": "the current line", "call_tree": "this call", "compare": "a passing run"}

// qualifiers are the arguments, of whichever tool, without which its result would be misread.
var qualifiers = []struct{ argument, words string }{
	{"condition", "if"}, {"test", "for the test"}, {"pid", "in process"}, {"fork_pid", "at the fork of"},
	{"thread_id", "in thread"}, {"goroutine_id", "in goroutine"}, {"frame_num", "in frame"}, {"access_type", "on"},
	{"text", "for the text"}, {"watch", "watching"}, {"part", "at"}, {"contains", "containing"}, {"until_failure", "until it fails, with attempts up to"}, {"note_id", "in place of note"}, {"cursor", "after row"},
}

// switches are the qualifiers that are on or off.
var switches = []struct{ argument, words string }{
	{"this_call", "in this call"}, {"temporary", "once"}, {"whole_process", "in the whole process"}, {"chaos", "in chaos mode"},
}
