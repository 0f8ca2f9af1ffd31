package traces

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/host"
)

// This file is how a recording's threads take turns.

var aimSyntax = regexp.MustCompile(`^[0-9a-f]{1,16}:[0-9a-f]{1,16}(,[0-9a-f]{1,16}:[0-9a-f]{1,16}){0,15}$`)

// AimAt names an instruction for RecordRequest.Aim, by its offset in its file and the word of code there. Commas join several.
func AimAt(offset, code uint64) string { return fmt.Sprintf("%x:%x", offset, code) }

// takeAim checks the aim. Only translated code can be stopped at one.
func (p *plan) takeAim() error {
	if p.Aim = strings.ToLower(strings.Join(strings.Fields(p.Aim), "")); p.Aim == "" {
		return nil
	} else if !aimSyntax.MatchString(p.Aim) {
		return fault.New(fault.Invalid, "%.80q is not an aim.", p.Aim).Then("Call races on a run of this program, and copy the aim field of a race.")
	} else if p.Counter == host.Hardware {
		return fault.New(fault.Invalid, "An aim needs the software counter.").Then("Leave counter out.")
	}
	if p.Counter == "" {
		p.counter = host.Software
	}
	return nil
}

// scheduling returns rr's flags and softticks' variables.
func (p plan) scheduling() (flags, variables []string) {
	if p.Chaos {
		flags, variables = append(flags, "--chaos"), append(variables, "SOFTTICKS_SKID=1")
	}
	if p.Aim != "" {
		// Told of one core, as rr has it by default, Go and most thread pools would run one thread.
		flags, variables = append(flags, "--always-switch", "--num-cores=4"), append(variables, "SOFTTICKS_AIM="+p.Aim)
	}
	return flags, variables
}

// suggestRaces is the step after runs that all passed, of which one was kept under a name.
func (p plan) suggestRaces(kept *run, name, otherwise string) string {
	switch {
	case !slices.ContainsFunc(kept.index.Processes, func(p *Process) bool { return len(p.Threads) > 1 }):
		return otherwise
	case p.Aim != "":
		return "That race did not make it fail. Aim at another, or set chaos to true as well."
	}
	next := fmt.Sprintf("Call races on %q. It finds a race in a run that passed, and gives an aim that makes it strike.", name)
	if !p.Chaos {
		next += " Or try again with chaos set to true."
	}
	return next
}

// maxTyped is the longest command that a trace keeps as it was typed.
const maxTyped = 2000

// Typed is how to record a trace's command again.
type Typed struct {
	Command string `json:"command"` // as a shell string
	Cwd     string `json:"cwd"`
	HasMore bool   `json:"has_more,omitempty"` // there were variables or input too, which may be secret or large
	Shaken  bool   `json:"shaken,omitempty"`   // by chaos
	Aimed   bool   `json:"aimed,omitempty"`
}

// typed returns nil for a command that is too long to repeat.
func (p plan) typed() *Typed {
	command := cmp.Or(p.Script, shellString(p.Command))
	if command == "" || len(command) > maxTyped {
		return nil
	}
	return &Typed{Command: command, Cwd: p.Cwd, HasMore: len(p.Env) > 0 || p.Stdin != "" || p.Terminal, Shaken: p.Chaos, Aimed: p.Aim != ""}
}

func shellString(command []string) string {
	words := make([]string, len(command))
	for i, word := range command {
		var err error
		if words[i], err = syntax.Quote(word, syntax.LangPOSIX); err != nil {
			return ""
		}
	}
	return strings.Join(words, " ")
}
