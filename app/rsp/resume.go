package rsp

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// gdb's numbers for the two signals that are not the program's.
const (
	sigtrap = 5
	sigkill = 9
)

// ErrNoSuchPlace means that rr refused a restart.
var ErrNoSuchPlace = errors.New("rr cannot restart there")

// Stop is why and in which thread rr stopped.
type Stop struct {
	Tid        int
	Signal     int // in gdb's numbering; 0 unless the program received it
	Breakpoint bool
	Watch      bool
	Start      bool // of the program, going backwards
	End        bool // of the process. rr reports it as SIGKILL, which no program can really receive
	Halted     bool // by Halt
	Silent     bool // no reason given: an exec, a restart, or Halt
	Packet     string
}

// Motion is one resumption.
type Motion struct {
	Packet  string // vCont, bc or bs
	Threads string // a ThreadID for bc and bs, which cannot name threads themselves
	Traps   Traps
	Passing string // signals not to stop for, as QPassSignals lists them
}

func (c *Client) stopped(packet string) (Stop, error) {
	if len(packet) < 3 || packet[0] != 'T' {
		return Stop{}, lost(fmt.Errorf("expected a stop, not %.40q", packet))
	}
	stop := Stop{Packet: strings.Replace(packet, "hwbreak", "swbreak", 1)} // gdb does not know of Unpatchable
	for field := range strings.SplitSeq(packet[3:], ";") {
		switch key, value, _ := strings.Cut(field, ":"); key {
		case "thread":
			stop.Tid = ParseThread(value)
		case "swbreak", "hwbreak":
			stop.Breakpoint = true
		case "watch":
			stop.Watch = true
		case "replaylog":
			stop.Start = true
		}
	}
	switch signal, _ := strconv.ParseInt(packet[1:3], 16, 16); signal {
	case 0:
		stop.Silent = !stop.Start
	case sigkill:
		stop.End = true
	case sigtrap:
	default:
		stop.Signal = int(signal)
	}
	c.thread = stop.Tid
	return stop, nil
}

// Resume moves until rr stops. After Halt it does not move, and Tid is 0.
func (c *Client) Resume(motion Motion) (Stop, error) { return c.resume(motion, true) }

// ResumeUnhalted is Resume for a motion that soon ends by itself, and that Halt must not disturb.
func (c *Client) ResumeUnhalted(motion Motion) (Stop, error) { return c.resume(motion, false) }

func (c *Client) resume(motion Motion, haltable bool) (Stop, error) {
	c.mu.Lock()
	if c.halting && haltable {
		c.mu.Unlock()
		return Stop{Halted: true, Silent: true}, nil
	}
	plan := c.plan(motion.Traps)
	packets := plan.packets
	if motion.Passing != c.passing {
		packets, c.passing = append(packets, "QPassSignals:"+motion.Passing), motion.Passing
	}
	if motion.Threads != "" {
		packets = append(packets, "Hc"+motion.Threads)
	}
	err := c.conn.Write(append(packets, motion.Packet)...)
	c.running, c.poked = haltable, false
	c.mu.Unlock()
	if err != nil {
		return Stop{}, lost(err)
	}
	replies, err := c.read(len(packets) + 1)
	c.mu.Lock()
	c.running = false
	poked := c.poked
	c.mu.Unlock()
	if err != nil {
		return Stop{}, err
	}
	c.settle(plan, motion.Traps, replies)
	stop, err := c.stopped(replies[len(packets)])
	if stop.Start {
		c.offerAgain()
	}
	if err != nil || !poked {
		return stop, err
	}
	return c.drain(stop)
}

// drain runs after Break. If rr had already stopped, it answers with a second stop.
func (c *Client) drain(first Stop) (Stop, error) {
	first.Halted = first.Silent
	if err := c.conn.Write("qC"); err != nil {
		return first, lost(err)
	}
	for {
		reply, err := c.conn.Read()
		if err != nil {
			return first, lost(err)
		}
		if strings.HasPrefix(reply, "QC") {
			c.thread = 0
			return first, nil
		}
	}
}

// Hop has rr replay one of its own steps, which go no further than the end of an event, with no traps.
func (c *Client) Hop() (Stop, error) {
	plan := c.plan(nil)
	if _, err := c.Exchange(plan.packets...); err != nil {
		return Stop{}, err
	}
	if err := c.conn.WriteRaw(string(appendPacket(nil, "vCont;c")) + Break); err != nil {
		return Stop{}, lost(err)
	}
	replies, err := c.read(1)
	if err != nil {
		return Stop{}, err
	}
	stop, err := c.stopped(replies[0])
	if err != nil {
		return stop, err
	}
	return c.drain(stop)
}

// Halt stops the current resumption, and every later one until Proceed. That
// cannot be lost between two resumptions, as gdb's own interrupt can.
func (c *Client) Halt() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.halting = true
	if c.running && !c.poked {
		c.poked = true
		_ = c.conn.WriteRaw(Break) // a failure shows in the read that is waiting
	}
}

// Proceed ends the effect of Halt.
func (c *Client) Proceed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.halting = false
}

// Running reports whether rr is replaying now.
func (c *Client) Running() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.running
}

// Restart goes to an event ("12"), a tick of the scheduled thread ("t345") or a
// checkpoint ("c6"). The stop names the thread that runs next. It cannot be halted.
func (c *Client) Restart(where string) (Stop, error) {
	clear(c.installed)
	clear(c.inProcessor)
	replies, err := c.Exchange("vRun;;" + hex.EncodeToString([]byte(where)))
	if err != nil {
		return Stop{}, err
	}
	if strings.HasPrefix(replies[0], "E") {
		return Stop{}, ErrNoSuchPlace
	}
	// rr expects gdb's `run` to continue, and answers that by stopping at once.
	if replies, err = c.Exchange("vCont;c"); err != nil {
		return Stop{}, err
	}
	return c.stopped(replies[0])
}
