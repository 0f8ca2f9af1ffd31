package tools

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rrscope/rrscope/app"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
)

func traceTools(a *app.App) []Tool {
	library := traceHandlers{a}
	return []Tool{
		declare(About{
			Name: "record", Core: true, Destructive: true,
			Description: "Run a failing test or program and record everything it does into a trace, which can then be replayed forwards and " +
				"backwards any number of times. Give the command that you would type, such as cargo test, go test ./..., ctest, pytest or " +
				"make && ./prog. Start here with a failing test, a crash, a hang or a wrong result. A failure is a " +
				"successful recording. The reply says how the program ended and shows the end of its output; then call diagnose. " +
				"For a failure that comes and goes, set until_failure, and chaos if it may be a race. " +
				"It runs in a sandbox with the host's programs and libraries and no network, and may change files only in the workspace.",
		}, library.record),
		declare(About{
			Name: "traces_list", ReadOnly: true,
			Description: "List the traces (recordings of program runs), newest first: those made by record, those uploaded, " +
				"and those in the host's own rr folder. Pass a name as the trace argument of diagnose or session_create.",
		}, library.list),
		declare(About{
			Name: "trace_info", ReadOnly: true,
			Description: "Describe one trace: the command, how it ended, its length in events (system calls, signals and thread " +
				"switches) and in time, its size, and anything that keeps it from replaying here. " +
				"For a trace from another machine, set verify to replay it once from end to end.",
		}, library.info),
		declare(About{
			Name: "trace_processes", Core: true, ReadOnly: true,
			Description: "List the processes in a trace, with their commands and how each ended, and say which one failed. " +
				"Use it when the program forks or runs behind a script, then pass a pid to session_create. " +
				"diagnose picks the failing process by itself.",
		}, library.processes),
		declare(About{
			Name: "trace_delete", Destructive: true,
			Description: "Delete a trace for good, to free disk space. Its sessions can no longer replay, but their notes and " +
				"history stay. Traces in the host's rr folder or in the workspace cannot be deleted.",
		}, library.delete),
	}
}

type traceHandlers struct{ *app.App }

type whichTrace struct {
	Trace string `json:"trace,omitempty" jsonschema:"A name from traces_list, or the path of a trace folder. Default: the latest trace."`
}

type listCursor struct {
	Cursor string `json:"cursor,omitempty" jsonschema:"The next_cursor of the previous reply, to get the next page."`
}

type listEnd struct {
	Total      int    `json:"total"`
	NextCursor string `json:"next_cursor,omitempty" jsonschema:"Present if there are more: pass it as cursor."`
}

// pageOf shows as many items as fit in a reply, from the cursor on.
func pageOf[Item, Row any](items []Item, at listCursor, show func(Item) Row) ([]Row, listEnd, error) {
	const mostRows = 400 // more than ever fit
	first, err := strconv.Atoi(cmp.Or(strings.TrimSpace(at.Cursor), "0"))
	if err != nil || first < 0 {
		return nil, listEnd{}, fault.New(fault.Invalid, "%.40q is not a cursor.", at.Cursor).Then("Pass the next_cursor of the previous reply, or none.")
	}
	var rows []Row
	rest := items[min(first, len(items)):]
	for _, item := range rest[:min(mostRows, len(rest))] {
		rows = append(rows, show(item))
	}
	rows, end := view.Fit(rows, view.Budget), listEnd{Total: len(items)}
	if len(rows) < len(rest) {
		end.NextCursor = strconv.Itoa(first + len(rows))
	}
	return rows, end, nil
}

// isoTime has the +00:00 that clients of rr-mcp expect, where RFC 3339 would write Z.
func isoTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000000-07:00") }

// recordInput takes the command and the variables more freely than its schema says. Some model providers refuse a union of types.
type recordInput struct {
	Command typedCommand `json:"command" jsonschema:"The command as you would type it: a list such as [\"./server\", \"--port\", \"80\"], or one shell string such as [\"cd build && ctest -R parser\"], with or without the list around it. cargo test, go test and ctest build unrecorded, and only their test programs are recorded."`
	traces.RecordRequest
	Env map[string]word `json:"env,omitempty" jsonschema:"Environment variables. The program otherwise gets only PATH, HOME, LANG and those that locate toolchains."`
}

func (h traceHandlers) record(ctx context.Context, in recordInput) (traces.Recording, error) {
	request := in.RecordRequest
	request.Command, request.Script, request.Env = in.Command.words, in.Command.script, map[string]string{}
	for name, value := range in.Env {
		request.Env[name] = string(value)
	}
	recording, err := h.Traces.Record(ctx, request)
	h.Queries.Prepare(string(recording.Trace))
	return recording, err
}

type traceRow struct {
	Name      string       `json:"name"`
	Path      string       `json:"path"`
	CreatedAt string       `json:"created_at"`
	State     traces.State `json:"state" jsonschema:"complete, recording, uploading, or abandoned if rr was killed. Only a complete trace replays."`
	ReadOnly  bool         `json:"read_only"`
	SizeBytes int64        `json:"size_bytes"`
	Counter   view.Text    `json:"counter" jsonschema:"What counted branches while it was recorded: hardware or software. Null for a trace from plain rr."`
}

type traceList struct {
	Traces []traceRow `json:"traces"`
	listEnd
}

func (h traceHandlers) list(_ context.Context, in listCursor) (traceList, error) {
	rows, end, err := pageOf(h.Traces.List(), in, func(e traces.Entry) traceRow {
		return traceRow{e.Name, e.Path, isoTime(e.CreatedAt), e.State, e.ReadOnly, e.Size, view.Text(e.Counter)}
	})
	return traceList{rows, end}, err
}

type traceInfoInput struct {
	whichTrace
	Verify bool `json:"verify,omitempty" jsonschema:"Replay the whole trace to prove that it works here. Takes about as long as the recording did."`
}

type traceInfo struct {
	Trace         string `json:"trace"`
	Path          string `json:"path"`
	TotalEvents   int64  `json:"total_events"`
	TotalTimeNS   int64  `json:"total_time_ns"`
	RecordingTime string `json:"recording_time"`
	commandLine
	Ending       string       `json:"ending" jsonschema:"How the first process ended."`
	FailedPid    view.Number  `json:"failed_pid"`
	CutOffEvent  view.Number  `json:"cut_off_event" jsonschema:"Where the timeout or an interrupt stopped the program, if one did."`
	ProcessCount int          `json:"process_count"`
	SizeBytes    int64        `json:"size_bytes"`
	Counter      host.Counter `json:"counter" jsonschema:"What counts branches when it replays here: hardware or software."`
	Chaos        bool         `json:"chaos"`
	CPU          string       `json:"cpu"`
	RRVersion    view.Text    `json:"rr_version"`
	Warnings     []string     `json:"warnings,omitempty"`
	Problem      string       `json:"problem,omitempty" jsonschema:"Why it cannot replay here, and the fix."`
	Verified     *bool        `json:"verified,omitempty"`
}

func (h traceHandlers) info(ctx context.Context, in traceInfoInput) (traceInfo, error) {
	t, index, err := h.indexed(in.whichTrace)
	if err != nil {
		return traceInfo{}, err
	}
	root := index.Processes[0]
	info := traceInfo{
		Trace: t.Name, Path: t.Path, TotalEvents: index.LastEvent, TotalTimeNS: index.Duration.Nanoseconds(),
		RecordingTime: isoTime(cmp.Or(t.Facts.RecordedAt, t.CreatedAt)), commandLine: commandLineOf(root.Images[0], commandBudget),
		Ending: root.Ending(), FailedPid: failedPid(t, index), CutOffEvent: view.Number(t.CutOffEvent),
		ProcessCount: len(index.Processes), SizeBytes: t.Size(), Counter: t.Counter, Chaos: t.Header.Chaos,
		CPU: view.Printable(t.Header.CPU), RRVersion: view.Text(t.Facts.RRVersion), Warnings: t.Warnings(),
	}
	problem := t.CheckReplayable()
	if in.Verify {
		problem = h.Traces.Verify(ctx, t)
		info.Verified = new(problem == nil)
	}
	if problem != nil {
		info.Problem = problem.Error()
	}
	return info, context.Cause(ctx)
}

func (h traceHandlers) indexed(which whichTrace) (*traces.Trace, *traces.Index, error) {
	t, err := h.Traces.Find(which.Trace)
	if err != nil {
		return nil, nil, err
	}
	index, err := t.Index()
	return t, index, err
}

func failedPid(t *traces.Trace, index *traces.Index) view.Number {
	if failed := t.FailedProcess(index); failed != nil {
		return view.Number(failed.Pid)
	}
	return 0
}

// The room for a process's own command line, and for each of its last few execs.
const (
	commandBudget = 4000
	execBudget    = 1000
	execsShown    = 4
)

type commandLine struct {
	Command     string   `json:"command"`
	Args        []string `json:"args"`
	ArgsOmitted int      `json:"args_omitted,omitempty" jsonschema:"How many more arguments did not fit."`
	Executable  string   `json:"executable" jsonschema:"The file that ran; for a script, its interpreter."`
}

func commandLineOf(image traces.Image, budget int) commandLine {
	show := func(text string) string { return view.Shorten(view.Printable(text), budget/2) }
	line := commandLine{Command: show(image.Exe), Args: []string{}, Executable: show(image.Exe)}
	if len(image.Args) == 0 {
		return line
	}
	for _, arg := range image.Args[1:min(len(image.Args), budget/3)] {
		line.Args = append(line.Args, show(arg))
	}
	line.Command, line.Args = show(image.Args[0]), view.Fit(line.Args, budget)
	line.ArgsOmitted = len(image.Args) - 1 - len(line.Args)
	return line
}

type execRow struct {
	Event int64 `json:"event"`
	commandLine
}

type processRow struct {
	Pid      int  `json:"pid"`
	Ppid     int  `json:"ppid" jsonschema:"0 for the first process."`
	ExitCode *int `json:"exit_code" jsonschema:"Death by signal N is -N. Null if no end was recorded."`
	commandLine
	Signal       string    `json:"signal,omitempty"`
	NeverExeced  bool      `json:"forked_without_exec,omitempty" jsonschema:"It ran only a copy of its parent, whose command is shown."`
	LaterExecs   []execRow `json:"later_execs,omitempty" jsonschema:"The last few programs that replaced the first in this process."`
	ExecsOmitted int       `json:"execs_omitted,omitempty"`
	Threads      int       `json:"threads"`
	StartEvent   int64     `json:"start_event"`
	EndEvent     int64     `json:"end_event"`
}

func processRowOf(p *traces.Process) processRow {
	row := processRow{Pid: p.Pid, Ppid: p.Ppid, Threads: len(p.Threads), StartEvent: p.Start, EndEvent: p.End}
	if p.Exit != nil {
		if row.ExitCode = new(p.Exit.Status()); p.Exit.Signal != 0 {
			row.Signal = traces.SignalName(p.Exit.Signal)
		}
	}
	firstExec := slices.IndexFunc(p.Images, func(image traces.Image) bool { return !image.Forked })
	row.NeverExeced, firstExec = firstExec < 0, max(firstExec, 0)
	row.commandLine = commandLineOf(p.Images[firstExec], commandBudget)
	later := p.Images[firstExec+1:]
	row.ExecsOmitted = max(0, len(later)-execsShown)
	for _, image := range later[row.ExecsOmitted:] {
		row.LaterExecs = append(row.LaterExecs, execRow{image.Event, commandLineOf(image, execBudget)})
	}
	return row
}

type processesInput struct {
	whichTrace
	listCursor
}

type processList struct {
	Trace     string       `json:"trace"`
	FailedPid view.Number  `json:"failed_pid" jsonschema:"The first process to crash, else the first process if it ended badly."`
	Processes []processRow `json:"processes"`
	listEnd
}

func (h traceHandlers) processes(_ context.Context, in processesInput) (processList, error) {
	t, index, err := h.indexed(in.whichTrace)
	if err != nil {
		return processList{}, err
	}
	rows, end, err := pageOf(index.Processes, in.listCursor, processRowOf)
	return processList{t.Name, failedPid(t, index), rows, end}, err
}

type traceDeleteInput struct {
	Trace string `json:"trace" jsonschema:"A name from traces_list."`
}

type traceDeleted struct {
	Trace      string `json:"trace"`
	FreedBytes int64  `json:"freed_bytes"`
}

func (h traceHandlers) delete(_ context.Context, in traceDeleteInput) (traceDeleted, error) {
	entry, err := h.Traces.Delete(in.Trace)
	return traceDeleted{entry.Name, entry.Size}, err
}
