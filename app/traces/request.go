package traces

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/host"
)

const (
	defaultTimeout = 2 * time.Minute
	maxAttempts    = 10_000
	maxCommandSize = 120 << 10 // arguments and environment; the kernel takes 128 KiB in one argument
)

// RecordRequest says what to record.
type RecordRequest struct {
	Command      []string          `json:"command"`
	Cwd          string            `json:"cwd,omitempty" jsonschema:"The working directory, inside the workspace. Default: the workspace."`
	Env          map[string]string `json:"env,omitempty"`
	Stdin        string            `json:"stdin,omitempty" jsonschema:"Text for standard input. Default: none."`
	Name         string            `json:"name,omitempty" jsonschema:"A new name for the trace. Default: the program's name and a number."`
	Timeout      float64           `json:"timeout,omitempty" jsonschema:"Seconds after which a run is cut off, leaving a usable trace. Default 120. A build does not count. Use a few seconds to catch a hang."`
	Chaos        bool              `json:"chaos,omitempty" jsonschema:"Schedule threads at random, to bring out races. Use it with until_failure."`
	Aim          string            `json:"aim,omitempty" jsonschema:"A race's aim, from races. Threads are then preempted at its two accesses, which makes it strike. Use it with until_failure."`
	UntilFailure int               `json:"until_failure,omitempty" jsonschema:"Run up to this many times, building only once, and keep the first run that fails, with one that passed for compare."`
	Environment  string            `json:"environment,omitempty" jsonschema:"Whose programs and libraries to use: host (the default), appliance (Debian 13), or the path of the project's own image in the workspace, as a root folder or an archive from docker save."`
	Terminal     bool              `json:"terminal,omitempty" jsonschema:"Give the program a terminal instead of pipes, for one that behaves differently there. stdin is typed into it."`
	Counter      host.Counter      `json:"counter,omitempty" enum:"software,hardware" jsonschema:"How rr counts progress in this recording. Default: the service's choice. Try software if a hardware trace does not replay."`

	SyscallBuffer bool `json:"syscall_buffer,omitempty" jsonschema:"Record most system calls without stopping the program, which is several times quicker for one that makes very many. Queries then know less about those calls."`

	Script string `json:"-"` // a shell string, in place of Command
}

// plan is a request that has been checked and completed.
type plan struct {
	RecordRequest
	timeout time.Duration
	counter host.Counter
}

func (l *Library) plan(ctx context.Context, request RecordRequest) (p plan, err error) {
	p = plan{RecordRequest: request, counter: cmp.Or(request.Counter, l.host.Counter)}
	if p.Script != "" {
		p.Command = []string{strings.TrimSpace(p.Script)}
	}
	if err := checkCommand(p.RecordRequest); err != nil {
		return p, err
	}
	if p.UntilFailure < 0 || p.UntilFailure > maxAttempts {
		return p, fault.New(fault.Limit, "until_failure must be between 0 and %d.", maxAttempts)
	}
	if p.timeout, err = l.timeout(request.Timeout); err != nil {
		return p, err
	}
	if p.Cwd, err = l.workingDirectory(request.Cwd); err != nil {
		return p, err
	}
	p.Command, p.Environment = slices.Clone(p.Command), strings.TrimSpace(p.Environment)
	if strings.HasPrefix(p.Command[0], "~/") {
		p.Command[0] = l.cfg.Resolve(p.Command[0])
	}
	if err := p.takeAim(); err != nil {
		return p, err
	}
	if p.counter != host.Software && p.counter != host.Hardware {
		return p, fault.New(fault.Invalid, "The counter must be software or hardware.")
	}
	return p, l.host.Check(context.WithoutCancel(ctx), l.box, p.counter)
}

func checkCommand(request RecordRequest) error {
	if len(request.Command) == 0 || strings.TrimSpace(request.Command[0]) == "" {
		return fault.New(fault.Invalid, "The command is empty.").Then(`Give the program and its arguments, such as ["./a.out", "input.txt"].`)
	}
	if strings.HasPrefix(request.Command[0], "-") {
		return fault.New(fault.Invalid, "The command starts with an option, %.80q.", request.Command[0]).Then("Put the program first.")
	}
	texts := slices.Clone(request.Command)
	for name, value := range request.Env {
		if name == "" || strings.Contains(name, "=") {
			return fault.New(fault.Invalid, "The name of an environment variable cannot be empty or contain =.")
		}
		texts = append(texts, name+"="+value)
	}
	all := strings.Join(texts, " ")
	if strings.Contains(all, "\x00") {
		return fault.New(fault.Invalid, "Arguments and environment variables cannot contain a NUL character.")
	}
	const maxWords = 4000 // bubblewrap takes 9,000, and a variable needs two
	if len(all) > maxCommandSize || len(texts) > maxWords {
		return fault.New(fault.Limit, "The command and its environment may have at most %d KiB and %d items.", maxCommandSize>>10, maxWords).
			Then("Pass large input in a file or in stdin.")
	}
	return nil
}

func (l *Library) timeout(seconds float64) (time.Duration, error) {
	switch {
	case seconds < 0:
		return 0, fault.New(fault.Invalid, "The timeout cannot be negative.")
	case seconds > l.cfg.MaxRecordTime.Seconds():
		return 0, fault.New(fault.Limit, "The timeout may be at most %.0f seconds.", l.cfg.MaxRecordTime.Seconds()).
			Then("The operator can raise RRSCOPE_MAX_RECORD_TIME.")
	case seconds == 0:
		return min(defaultTimeout, l.cfg.MaxRecordTime), nil
	}
	return time.Duration(seconds * float64(time.Second)), nil
}

func (l *Library) workingDirectory(cwd string) (string, error) {
	dir := l.cfg.Resolve(cwd)
	if !within(dir, l.cfg.Workspace) {
		return "", fault.New(fault.Invalid, "The directory %.300s is outside the workspace (%s).", dir, l.cfg.Workspace).
			Then("Programs run only in the workspace. The operator sets it with RRSCOPE_WORKSPACE.")
	}
	resolved := realPath(dir)
	if info, err := os.Stat(resolved); err != nil || !info.IsDir() || !within(resolved, realPath(l.cfg.Workspace)) {
		return "", fault.New(fault.NotFound, "There is no directory %.300s in the workspace.", dir)
	}
	return dir, nil
}
