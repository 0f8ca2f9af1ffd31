package rr_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/internal/timeline"
)

// No machine that runs this need have a counter, so a trace from softticks stands in for one from the hardware.
func TestAHardwareTraceIsTriedUnderSoftticks(t *testing.T) {
	r := record(t, "busy.c")
	r.target.Trace.Counter = host.Hardware
	if c := r.open(t); !c.HasLog() || len(all(t, c.Forward, r.marks())) != 2003 {
		t.Fatal("a trace that softticks can replay has no log")
	}
	r.engines.DropTrace(r.target.Trace.Path, true)

	// With another bound on a loop, the ticks differ from those that were recorded.
	program := must(filepath.Glob(filepath.Join(r.target.Trace.Path, "mmap_*busy")))[0]
	code, thousand := must(os.ReadFile(program)), []byte{0xe7, 3, 0, 0}
	if !bytes.Contains(code, thousand) {
		t.Fatal("the program has no such bound")
	}
	modified := must(os.Stat(program)).ModTime()
	check(t, errors.Join(os.Remove(program), os.WriteFile(program, bytes.ReplaceAll(code, thousand, []byte{0xe6, 3, 0, 0}), 0o755), os.Chtimes(program, modified, modified)))

	// The background pass may stray before the cursor is handed over.
	c, err := r.tryOpen(t)
	if err == nil {
		err = c.Explain(t.Context(), c.Forward(r.marks(), func(*timeline.Record) error { return nil }))
	}
	if !errors.Is(err, fault.Again) {
		t.Fatalf("the replay that strayed ended with %v", err)
	}
	if c, err := r.tryOpen(t); errors.Is(err, fault.Again) || (err == nil && c.HasLog()) {
		t.Fatalf("softticks was tried again: %v", err)
	}
}
