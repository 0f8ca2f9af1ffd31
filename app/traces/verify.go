package traces

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/sandbox"
	"github.com/rrscope/rrscope/app/view"
)

// CheckReplayable finds, without starting rr, the reasons why a replay would fail here.
func (t *Trace) CheckReplayable() error {
	header := t.Header
	switch {
	case !header.X8664:
		return fault.New(fault.Invalid, "Wrong CPU: trace %q was not recorded on x86-64.", t.Name).Then("Replay it on the machine that recorded it.")
	case header.ForwardCompatibility > rrtrace.ForwardCompatibility:
		return host.Explain("This rr build is too old to replay")
	case header.CPUIDFaulting && !host.CanFaultCPUID():
		return t.wrongCPU(host.Explain("recorded with CPUID faulting enabled"))
	case header.BindToCPU >= 0 && !slices.Contains(host.AllowedCPUs(), header.BindToCPU) && !host.CanFaultCPUID():
		return host.Explain(fmt.Sprintf("Can't bind to requested CPU %d", header.BindToCPU))
	}
	return t.checkFiles()
}

// wrongCPU adds the recording CPU's name to a failure.
func (t *Trace) wrongCPU(failure *fault.Error) *fault.Error {
	return &fault.Error{Code: failure.Code, Cause: fmt.Sprintf("%s It was %q.", failure.Cause, t.Header.CPU), Next: failure.Next}
}

const packIt = "Run `rr pack` on the trace where it was recorded, before its files change, or record it again."

// checkFiles compares the files that a replay would map with those that were recorded.
// rr itself only warns of a difference, and then diverges.
func (t *Trace) checkFiles() error {
	files, err := t.mappedFiles()
	if err != nil {
		return err
	}
	for _, mapping := range files {
		if err := t.checkFile(mapping); err != nil {
			return err
		}
	}
	return nil
}

func (t *Trace) checkFile(mapping rrtrace.Mapping) error {
	path := view.Shorten(view.Printable(mapping.Path), 300)
	file, err := t.openMapped(mapping.File)
	if err != nil && filepath.IsAbs(mapping.File) {
		return fault.New(fault.Invalid, "Trace %q is not packed, and needs %s, which is not visible here.", t.Name, path).Then(packIt)
	} else if err != nil {
		return t.unreadable(fmt.Errorf("its copy of %s is missing", path))
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	live := filepath.IsAbs(mapping.File) || strings.HasPrefix(mapping.File, "mmap_hardlink_")
	if live && mapping.Modified != 0 && (info.Size() != mapping.Size || info.ModTime().Unix() != mapping.Modified) {
		return fault.New(fault.Invalid, "Trace %q is not packed, and %s is no longer the file that it recorded.", t.Name, path).Then(packIt)
	}
	if mapping.Executable && info.Size() < mapping.Size {
		return t.unreadable(fmt.Errorf("its copy of %s is truncated", path))
	}
	return nil
}

// checkPacked refuses a trace that depends on files outside its folder.
func (t *Trace) checkPacked() error {
	files, err := t.mappedFiles()
	if err != nil {
		return err
	}
	for _, mapping := range files {
		if strings.Contains(mapping.File, "/") {
			return fault.New(fault.Invalid, "The trace is not packed: it needs %s from the machine that recorded it.", view.Shorten(view.Printable(mapping.File), 300)).
				Then("Run `rr pack` on it there, and send it again.")
		}
	}
	return t.checkFiles()
}

// Warnings returns what a user should know before trusting a replay of the trace.
func (t *Trace) Warnings() []string {
	warnings := slices.Clone(t.Facts.Warnings)
	if !t.Header.OK {
		warnings = append(warnings, "rr failed while recording this trace, so it ends early.")
	}
	if here := t.library.host.RRVersion; t.Facts.RRVersion != "" && t.Facts.RRVersion != here {
		warnings = append(warnings, fmt.Sprintf("It was recorded by rr %.20s and this is rr %s, so the replay may diverge.", t.Facts.RRVersion, here))
	}
	if t.Facts.Counter != host.Software && t.Counter == host.Software {
		warnings = append(warnings, "It may have been recorded with a hardware counter, and replays here with the software one. "+
			"Call trace_info with verify to see whether that works.")
	}
	return warnings
}

// Verify replays the whole trace. It returns nil if that repeats the recording exactly.
func (l *Library) Verify(ctx context.Context, t *Trace) error {
	if err := t.CheckReplayable(); err != nil {
		return err
	}
	ctx, end, err := l.begin(ctx)
	if err != nil {
		return err
	}
	defer end()
	var out sandbox.Excerpt
	spec := sandbox.Spec{Argv: l.host.RR(t.Counter, "replay", "-a", "-q", MountPoint), Mounts: []sandbox.Mount{t.Mount()}, Stdout: &out, Stderr: &out}
	if err := l.box.Run(ctx, spec); err != nil {
		return t.ReplayFailure(err, out.String())
	}
	// rr compares only registers, and only at events, so it can overlook this.
	if host.LacksRandomValues(out.String()) {
		return fault.New(fault.Unavailable, "The replay reaches the end, but not exactly. %s", host.RandomCause).Then(host.RandomFix)
	}
	return nil
}

// ReplayFailure explains why rr ended with err while replaying the trace.
func (t *Trace) ReplayFailure(err error, rrStderr string) error {
	if failure := host.Explain(rrStderr); failure != nil && strings.HasPrefix(failure.Cause, "Wrong CPU") {
		return t.wrongCPU(failure)
	}
	return t.BlameRandom(host.Failure("Replaying the trace", err, rrStderr), rrStderr)
}

// BlameRandom adds RDRAND to the failure of a replay that did not repeat the recording, if that may be why.
// The software counter sees the instruction run, and the hardware one cannot.
func (t *Trace) BlameRandom(err error, rrStderr string) error {
	failure, explained := errors.AsType[*fault.Error](err)
	switch {
	case !explained || (failure.Code != fault.Conflict && !strings.Contains(failure.Cause, "diverged")):
		return err
	case host.LacksRandomValues(rrStderr):
		return fault.New(failure.Code, "%s %s", failure.Cause, host.RandomCause).Then(host.RandomFix)
	case t.Counter == host.Hardware:
		return fault.New(failure.Code, "%s A likely cause is RDRAND or RDSEED, whose values rr does not record.", failure.Cause).
			Then("%s %s", failure.Next, host.RandomFix)
	}
	return err
}
