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

// With this variable softticks leaves the counting to the CPU, and does only its other jobs.
const keepHardware = "SOFTTICKS_HARDWARE=1"

// Host is the result of a successful probe. It is safe for concurrent use.
type Host struct {
	Counter    Counter // what new recordings use
	Reason     string  // why, in a sentence
	RRVersion  string
	GDBVersion string
	Warnings   []string // about the counter in use; each recording stores them

	rr        string // its path in a sandbox
	microarch string
	buffered  bool // the software counter may record with rr's system call buffer

	mutex      sync.Mutex
	verdicts   map[Counter]verdict
	recordings map[int]int // by CPU
	lastCPU    int
}

// verdict is what the probe of a working counter found.
type verdict struct {
	unbuffered   bool // recordings go without rr's system call buffer
	bufferFailed bool // and not by choice
	warnings     []string
}

// RR returns the command line that runs rr in a sandbox of the appliance's root, whatever its PATH.
//
// With SOFTTICKS_RR_OUTPUT=N in its environment, what rr itself prints goes to descriptor N.
func (h *Host) RR(counter Counter, args ...string) []string {
	argv := []string{"/usr/bin/env", "LD_PRELOAD=" + sandbox.Softticks}
	if counter != Software {
		argv = append(argv, keepHardware)
	}
	return slices.Concat(argv, []string{h.rr}, h.globalFlags(counter), args)
}

// PortableRR is RR for a sandbox of any root.
func (h *Host) PortableRR(counter Counter, args ...string) []string {
	argv := sandbox.Tool(h.rr, "--preload", sandbox.Softticks)
	if counter != Software {
		argv = slices.Concat(sandbox.Tool("/usr/bin/env"), []string{keepHardware}, argv)
	}
	resources := []string{"--resource-path", sandbox.ToolPath(filepath.Dir(filepath.Dir(h.rr)))}
	return slices.Concat(argv, h.globalFlags(counter), resources, args)
}

func (h *Host) globalFlags(counter Counter) (flags []string) {
	if counter == Software {
		// softticks imitates this model's counter, whatever the CPU is.
		flags = []string{"-A", "skylake"}
	} else if h.microarch != "" {
		flags = []string{"-A", h.microarch}
	}
	return append(flags, "--non-interactive")
}

// Check returns nil if recordings can use a counter, and otherwise why not.
// A counter that works is probed only once. One that fails is probed again, since its fix needs no restart.
func (h *Host) Check(ctx context.Context, box *sandbox.Sandbox, counter Counter) error {
	if _, works := h.verdictOn(counter); works {
		return nil
	}
	found, err := h.try(ctx, box, counter)
	if err == nil {
		h.remember(counter, found)
	}
	return err
}

// WarningsOf returns the warnings that a recording should store, for a counter that has passed Check.
func (h *Host) WarningsOf(counter Counter) []string {
	found, _ := h.verdictOn(counter)
	return slices.Clone(found.warnings)
}

func (h *Host) remember(counter Counter, found verdict) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.verdicts[counter] = found
}

func (h *Host) verdictOn(counter Counter) (found verdict, works bool) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	found, works = h.verdicts[counter]
	return found, works
}
