package session

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/mi"
)

const (
	// MaxCommand is the longest raw command, in bytes.
	MaxCommand = 64 << 10
	maxSetup   = 200
)

var (
	// Settings that are repeated in a fresh gdb. Others could break the service's own use of it.
	lasting = regexp.MustCompile(`^(handle|skip|dir(ectory)?|set (p|print|output-radix|listsize|disassembly-flavor|substitute-path|step-mode)) `)
	// A command that reads the lines after it.
	opensBlock    = regexp.MustCompile(`(?m)^\s*(python|py|commands|define|document|if|while)\b`)
	byInstruction = regexp.MustCompile(`\b(r?[sn]i|stepi|nexti|instruction)\b`)
	continues     = regexp.MustCompile(`^(c|cont|continue|fg|-exec-continue)$`)
)

// RawRequest is a gdb command.
type RawRequest struct {
	Ref
	Command string `json:"command" jsonschema:"A gdb command, or several on separate lines. One that starts with - is GDB/MI."`
}

// RawResult is what gdb said.
type RawResult struct {
	Output string          `json:"output"`
	Result json.RawMessage `json:"result,omitempty" jsonschema:"the payload of a GDB/MI command"`
	Stop   *Stop           `json:"stop,omitempty" jsonschema:"where the session is, if the command moved it"`
	Note   string          `json:"note,omitempty"`
}

// Raw runs gdb commands to their end. The stored session follows whatever they do.
func (m *Manager) Raw(ctx context.Context, request RawRequest) (RawResult, error) {
	text := strings.TrimSpace(strings.ReplaceAll(request.Command, "\r\n", "\n"))
	if text == "" {
		return RawResult{}, fault.New(fault.Invalid, "The command is empty.")
	} else if len(text) > MaxCommand {
		return RawResult{}, fault.New(fault.Limit, "The command is longer than %d bytes.", MaxCommand)
	}
	commands := []string{text}
	if !opensBlock.MatchString(text) {
		commands = slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	}
	return with(ctx, m, request.Ref, func(ctx context.Context, l *live) (result RawResult, err error) {
		for _, command := range commands {
			if err := ctx.Err(); err != nil {
				return result, err
			}
			if err = l.raw(ctx, strings.TrimSpace(command), &result); err != nil {
				if result.Output != "" {
					err = advise(err, "Its output until then: %s", view.Shorten(view.Printable(result.Output), 2000))
				}
				return result, err
			}
		}
		var cut bool
		if result.Output, cut = view.Clip(view.Printable(result.Output), view.Budget); cut {
			result.Note = "The output is cut short. Ask gdb for less, or filter it: pipe COMMAND | grep TEXT."
		}
		return result, nil
	})
}

func (l *live) raw(ctx context.Context, command string, result *RawResult) error {
	before := l.Stop
	handled, err := l.rrCommand(ctx, command, result)
	if !handled {
		err = l.gdbCommand(ctx, command, result)
	}
	if err == nil && l.Stop.Moment != before.Moment {
		result.Stop = new(l.Stop)
	}
	return err
}

func (l *live) gdbCommand(ctx context.Context, command string, result *RawResult) error {
	motion := Motion{Timeout: motionTimeout}
	if continues.MatchString(command) && !l.Reversed {
		motion.Verb = Continue
	}
	selection := l.Selection
	reply, err := l.run(ctx, run{Motion: motion, send: func(ctx context.Context) (reply mi.Reply, err error) {
		reply, after, err := l.r.Raw(ctx, command, !byInstruction.MatchString(command), l.Reversed)
		if after.Selection.Tid != 0 {
			selection, l.Reversed = after.Selection, after.Reversed
		}
		return reply, err
	}})
	if err != nil && !refused(err) {
		result.Output += reply.Output + warnings(reply.Log)
		return err
	}
	result.Output += l.asRecorded(ctx, reply.Output+warnings(reply.Log))
	if _, stopped := reply.Last("stopped"); stopped && (l.At.End || l.r.Stop().Silent) {
		result.Output += l.Stop.Description + "\n"
	}
	if err == nil && command[0] == '-' {
		result.Result = toJSON(reply.Value)
	}
	if err == nil && lasting.MatchString(command) {
		l.keep(command)
	}
	if failed := l.afterRaw(ctx, selection); failed != nil {
		l.r.Discard()
		return failed
	}
	return err
}

// afterRaw stores the thread and frame that a command selected, and the breakpoints that it set.
func (l *live) afterRaw(ctx context.Context, selection replay.Selection) error {
	ctx = context.WithoutCancel(ctx)
	if _, err := l.choose(ctx, selection); err != nil && !refused(err) {
		return err
	}
	return l.refreshPoints(ctx)
}

// warnings leaves out gdb's complaint that it cannot hand a signal back to rr, which replays signals anyway.
func warnings(log string) (kept string) {
	for line := range strings.Lines(log) {
		if strings.HasPrefix(line, "warning: ") && !strings.Contains(line, "to target in reverse") {
			kept += line
		}
	}
	return kept
}

// keep repeats a command in every later gdb of the session.
func (l *live) keep(command string) {
	l.Setup = append(slices.DeleteFunc(l.Setup, func(old string) bool { return old == command }), command)
	l.Setup = l.Setup[max(0, len(l.Setup)-maxSetup):]
}

// toJSON turns an MI value into objects, arrays and strings. A name that repeats holds an array.
func toJSON(value mi.Value) json.RawMessage {
	var encoded json.RawMessage
	switch value.Kind {
	case mi.String:
		encoded, _ = view.Marshal(view.Printable(value.Text))
	case mi.List:
		items := []json.RawMessage{}
		for _, member := range value.Members {
			items = append(items, toJSON(member.Value))
		}
		encoded, _ = view.Marshal(items)
	default:
		fields := map[string]json.RawMessage{}
		for _, member := range value.Members {
			if _, done := fields[member.Name]; done {
				continue
			}
			same := mi.Value{Kind: mi.List, Members: slices.DeleteFunc(slices.Clone(value.Members), func(other mi.Member) bool { return other.Name != member.Name })}
			if len(same.Members) == 1 {
				same = member.Value
			}
			fields[member.Name] = toJSON(same)
		}
		encoded, _ = view.Marshal(fields)
	}
	return encoded
}

// InfoRequest is one of gdb's info commands.
type InfoRequest struct {
	Ref
	Subcommand string `json:"subcommand" jsonschema:"What follows info: frame, sharedlibrary, proc mappings, symbol 0x1234, line main, types Foo."`
	view.Page
}

// Info is a page of gdb's text.
type Info struct {
	Output string `json:"output"`
	view.More
}

// Info runs one of gdb's info commands.
func (m *Manager) Info(ctx context.Context, request InfoRequest) (Info, error) {
	subcommand, err := Line("subcommand", request.Subcommand)
	if err != nil {
		return Info{}, err
	}
	return with(ctx, m, request.Ref, func(ctx context.Context, l *live) (info Info, err error) {
		var result RawResult
		if err := l.raw(ctx, "info "+strings.TrimPrefix(subcommand, "info "), &result); err != nil {
			return info, err
		}
		var lines []string
		for line := range strings.Lines(view.Printable(result.Output)) {
			lines = append(lines, view.Shorten(line, view.Budget))
		}
		lines, info.More, err = view.PageOf(lines, request.Page)
		info.Output = strings.Join(lines, "")
		return info, err
	})
}

// SignalRequest changes how a signal is treated. What is omitted stays as it was.
type SignalRequest struct {
	Ref
	Signal      string `json:"signal" jsonschema:"A name such as SIGPIPE, or all."`
	Stop        *bool  `json:"stop,omitempty" jsonschema:"Whether continue stops for it."`
	PassThrough *bool  `json:"pass_through,omitempty" jsonschema:"Kept for compatibility: a replay always delivers what was recorded."`
	Print       *bool  `json:"print,omitempty" jsonschema:"Whether gdb announces it. false also turns stop off."`
}

// SignalTable is gdb's table of the signals concerned.
type SignalTable struct {
	Signal string `json:"signal"`
	Output string `json:"output"`
}

var signalPattern = regexp.MustCompile(`^(all|\d{1,2}|SIG[A-Z0-9]+)$`)

// HandleSignal changes how a signal is treated.
func (m *Manager) HandleSignal(ctx context.Context, request SignalRequest) (SignalTable, error) {
	name := signalName(request.Signal)
	unknown := fault.New(fault.Invalid, "%.40q is not a signal.", request.Signal).Then("Give a name such as SIGPIPE, or all.")
	if !signalPattern.MatchString(name) {
		return SignalTable{}, unknown
	}
	command := "handle " + name + flag("print", request.Print) + flag("stop", request.Stop) + flag("pass", request.PassThrough)
	return with(ctx, m, request.Ref, func(ctx context.Context, l *live) (SignalTable, error) {
		if _, err := l.r.Console(ctx, command); refused(err) {
			return SignalTable{}, unknown
		} else if err != nil {
			return SignalTable{}, err
		}
		l.keep(command)
		output, err := l.r.Console(ctx, fmt.Sprint("info signals ", strings.TrimSuffix(name, "all")))
		return SignalTable{Signal: name, Output: output}, err
	})
}

func flag(word string, value *bool) string {
	switch {
	case value == nil:
		return ""
	case *value:
		return " " + word
	}
	return " no" + word
}
