// Package config holds the operator's settings for the behaviour in app.
package config

import "time"

// Config is filled from flags and RRSCOPE_* variables. Paths are absolute.
type Config struct {
	Data       string // the database and the recorded traces
	Workspace  string // the only part of the host that programs can change, and that gdb sees
	Userland   string // the root that holds rr and gdb; "/" in the container
	Softticks  string // the path of softticks.so
	HostTraces string // rr's own trace folder on the host, listed read-only; may be empty
	Home       string // what a leading ~ means to the user

	HostPrograms bool              // let programs run on the host's system folders and toolchains
	HostRoot     string            // where the service finds the host's "/"
	HostFolders  []string          // more of the host for programs to read
	HostPath     string            // the user's PATH there
	Toolchains   map[string]string // the user's variables that place toolchains, such as CARGO_HOME

	Counter   string   // "auto", "hardware" or "software"
	Microarch string   // passed to rr as -A in hardware mode, for a CPU that rr does not know
	Network   bool     // let recorded programs use the network
	SourceMap []string // "FROM=TO" prefixes for sources that moved since the build
	Timeline  string   // "auto" answers queries from softticks' log where it can; "trap" by breakpoints alone

	SyscallBuffer bool // record with rr's system call buffer under the software counter too

	MaxReplays    int           // live rr and gdb pairs
	IdleTimeout   time.Duration // an unused replay is parked after this long
	MaxRecordTime time.Duration
	MaxTraceBytes int64 // one recording or one unpacked upload
	MaxDataBytes  int64 // all traces together
	MaxMemory     int64 // one sandbox
	MaxProcesses  int   // one sandbox, threads included

	KeepTraces  time.Duration // 0 keeps them for ever
	KeepHistory time.Duration // closed sessions and audit rows; 0 keeps them for ever
}

// Default returns the settings that do not depend on the machine.
func Default() Config {
	return Config{
		Userland:      "/",
		Softticks:     "/usr/local/lib/rrscope/softticks.so",
		HostPrograms:  true,
		HostRoot:      "/",
		Counter:       "auto",
		Timeline:      "auto",
		MaxReplays:    8,
		IdleTimeout:   15 * time.Minute,
		MaxRecordTime: time.Hour,
		MaxTraceBytes: 8 << 30,
		MaxDataBytes:  100 << 30,
		MaxMemory:     8 << 30,
		MaxProcesses:  4096,
	}
}
