package gdbproxy

import (
	"maps"

	"github.com/rrscope/rrscope/app/internal/rr"
	"github.com/rrscope/rrscope/app/rsp"
)

// This file is for an owner that gives gdb its commands, and so knows what the packets do not say.

// BeginMotion announces a command that may resume the program.
func (p *Proxy) BeginMotion(origin rr.Position, byLine bool) {
	p.byLine, p.origin, p.refused = byLine, &origin, false
}

// EndMotion reports whether gdb was told of the real stop. If not, it was content with a pretended step.
func (p *Proxy) EndMotion() (told bool) {
	told, p.held = p.held.stepper == 0, heldStop{}
	return told
}

// InPlace runs a command whose resumptions are answered with a stop, while the cursor stays where it is.
func (p *Proxy) InPlace(command func() error) error {
	p.absorbing, p.refused = true, false
	defer func() { p.absorbing, p.held = false, heldStop{} }()
	return command()
}

// Inserted returns the traps that gdb had at the latest resumption in place.
func (p *Proxy) Inserted() rsp.Traps { return p.inserted }

// Refused reports whether a watchpoint of the latest motion found no room.
func (p *Proxy) Refused() bool { return p.refused }

// Stopped follows a stop that gdb has reported. It has then taken out its breakpoints, but forgets those in libraries that it saw unloaded.
func (p *Proxy) Stopped() {
	maps.DeleteFunc(p.traps, func(trap rsp.Trap, _ string) bool { return p.cursor.Unpatchable(trap.Address) })
}

// EndCalls drops the copy of the process in which gdb has called functions.
func (p *Proxy) EndCalls() error {
	p.inCalls = 0
	return p.cursor.LeaveDiversion()
}
