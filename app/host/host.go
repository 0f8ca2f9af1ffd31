// Package host finds out how rr can run on this machine, and explains it when it cannot.
package host

import (
	"context"
	"path/filepath"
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
	buffered  bool // the software counter records with rr's system call buffer

	mutex      sync.Mutex
	recordings map[int]int // by CPU
	lastCPU    int
}

// RR returns the command line that runs rr in a sandbox of the appliance's root, whatever its PATH.
func (h *Host) RR(counter Counter, args ...string) []string {
	return h.commandLine(counter, []string{"/usr/bin/env", "LD_PRELOAD=" + sandbox.Softticks, h.rr}, []string{h.rr}, args)
}

// PortableRR is RR for a sandbox of any root.
func (h *Host) PortableRR(counter Counter, args ...string) []string {
	resources := []string{"--resource-path", sandbox.ToolPath(filepath.Dir(filepath.Dir(h.rr)))}
	return h.commandLine(counter, sandbox.Tool(h.rr, "--preload", sandbox.Softticks), sandbox.Tool(h.rr), append(resources, args...))
}

func (h *Host) commandLine(counter Counter, preloaded, plain, args []string) []string {
	argv := plain
	if counter == Software {
		// softticks imitates this model's counter, whatever the CPU is.
		argv = append(preloaded, "-A", "skylake")
	} else if h.microarch != "" {
		argv = append(argv, "-A", h.microarch)
	}
	return slices.Concat(argv, []string{"--non-interactive"}, args)
}

// Check returns nil if recordings can use a counter, and otherwise why not.
func (h *Host) Check(ctx context.Context, box *sandbox.Sandbox, counter Counter) error {
	if counter == h.Counter {
		return nil
	}
	return h.tryReliably(ctx, box, counter)
}
