package rsp

import (
	"fmt"
	"strings"
)

// TrapKind is the protocol's number for a kind of breakpoint or watchpoint.
type TrapKind int

// The kinds of trap that matter on x86.
const (
	Breakpoint  TrapKind = 0
	inProcessor TrapKind = 1 // a breakpoint in a debug register
	Change      TrapKind = 2 // a write watchpoint: rr reports it only if the value differs
	Access      TrapKind = 4 // any read or write by the program
)

// Trap is one breakpoint or watchpoint.
type Trap struct {
	Kind    TrapKind
	Address uint64
	Size    int
}

// Traps maps each trap to its conditions in the protocol's form, which rr evaluates itself.
type Traps map[Trap]string

// At is a breakpoint.
func At(address uint64) Trap { return Trap{Breakpoint, address, 1} }

// InProcessor is a breakpoint in a debug register.
func InProcessor(address uint64) Trap { return Trap{inProcessor, address, 1} }

// ParseTrap reads a Z or z packet.
func ParseTrap(packet string) (trap Trap, conditions string, err error) {
	head, _, _ := strings.Cut(packet[1:], ";")
	_, err = fmt.Sscanf(head, "%d,%x,%x", &trap.Kind, &trap.Address, &trap.Size)
	return trap, WithoutIdleExtensions(packet[1+len(head):]), err
}

func (t Trap) packet(verb byte) string {
	return fmt.Sprintf("%c%d,%x,%x", verb, t.Kind, t.Address, t.Size)
}

// maxInProcessor leaves one of the four debug registers for a watchpoint.
const maxInProcessor = 3

// sent returns a trap as rr has it.
func (c *Client) sent(trap Trap) Trap {
	if c.inProcessor[trap] {
		trap.Kind = inProcessor
	}
	return trap
}

// change is the packets that turn rr's traps into another set.
type change struct {
	packets []string // removals, then one for each of added
	added   []Trap
}

// plan compares the sets rather than clearing and refilling: gdb takes every
// breakpoint out at each stop, and each change is work for rr.
func (c *Client) plan(wanted Traps) (plan change) {
	for trap, had := range c.installed {
		if conditions, ok := wanted[trap]; !ok || conditions != had {
			plan.packets = append(plan.packets, c.sent(trap).packet('z'))
			delete(c.installed, trap)
			delete(c.inProcessor, trap)
		}
	}
	for trap, conditions := range wanted {
		if _, ok := c.installed[trap]; !ok {
			if trap.Kind == Breakpoint && len(c.inProcessor) < maxInProcessor && c.Unpatchable != nil && c.Unpatchable(trap.Address) {
				c.inProcessor[trap] = true
			}
			plan.packets, plan.added = append(plan.packets, c.sent(trap).packet('Z')+conditions), append(plan.added, trap)
		}
	}
	return plan
}

// settle notes which traps rr took. One that it refused, such as a breakpoint in
// a library that is not loaded yet, is offered again by the next plan.
func (c *Client) settle(plan change, wanted Traps, replies []string) {
	replies = replies[len(plan.packets)-len(plan.added):]
	for i, trap := range plan.added {
		if replies[i] == "OK" {
			c.installed[trap] = wanted[trap]
		} else {
			delete(c.inProcessor, trap)
		}
	}
}

// offerAgain has the next plan replace every breakpoint. At the start of a process some may be
// in code that is not mapped yet, and rr would keep those without ever setting them.
func (c *Client) offerAgain() {
	for trap := range c.installed {
		if trap.Kind == Breakpoint {
			c.installed[trap] = "unlike any conditions"
		}
	}
}

// Install adds one trap now, keeps those of others that rr already has, and reports whether rr took it.
func (c *Client) Install(trap Trap, conditions string, others Traps) (bool, error) {
	if had, ok := c.installed[trap]; ok && had == conditions {
		return true, nil
	}
	wanted := Traps{}
	for kept, had := range c.installed {
		if _, ok := others[kept]; ok || kept.Kind == Breakpoint { // only watchpoints compete for room
			wanted[kept] = had
		}
	}
	wanted[trap] = conditions
	plan := c.plan(wanted)
	replies, err := c.Exchange(plan.packets...)
	if err != nil {
		return false, err
	}
	c.settle(plan, wanted, replies)
	_, ok := c.installed[trap]
	return ok, nil
}
