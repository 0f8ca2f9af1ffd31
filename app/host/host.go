// Package host finds out how rr can run on this machine, and explains it when it cannot.
package host

import (
	"slices"
	"sync"

	"github.com/rrscope/rrscope/app/sandbox"
)

// Counter is what counts branches for rr.
type Counter string

// The counters.
const (
	Hardware Counter = "hardware" // the CPU's performance counter
	Software Counter = "software" // softticks
)

// Host is the result of a successful probe. It is safe for concurrent use.
type Host struct {
	Counter    Counter // what new recordings use
	Reason     string  // why, in a sentence
	RRVersion  string
	GDBVersion string
	Warnings   []string // about the counter in use; each recording stores them

	rr        string // its path in a sandbox
	microarch string

	mutex      sync.Mutex
	recordings map[int]int // by CPU
	lastCPU    int
}

// RR returns the command line that runs rr in a sandbox, whatever its PATH.
func (h *Host) RR(counter Counter, args ...string) []string {
	argv := []string{h.rr}
	if counter == Software {
		// softticks imitates this model's counter, whatever the CPU is.
		argv = []string{"/usr/bin/env", "LD_PRELOAD=" + sandbox.Softticks, h.rr, "-A", "skylake"}
	} else if h.microarch != "" {
		argv = append(argv, "-A", h.microarch)
	}
	return slices.Concat(argv, []string{"--non-interactive"}, args)
}
