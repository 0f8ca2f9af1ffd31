package traces

import (
	"fmt"
	"regexp"
	"strings"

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
