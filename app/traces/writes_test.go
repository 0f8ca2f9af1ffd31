package traces

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rrtrace"
)

func allWrites(t *testing.T, l *Library, trace *Trace) (writes []Write) {
	t.Helper()
	for write, err := range l.Writes(t.Context(), trace) {
		check(t, err)
		writes = append(writes, write)
	}
	return writes
}

// transcript shows the output, with the name of the stream wherever it changes.
func transcript(t *testing.T, l *Library, trace *Trace) string {
	t.Helper()
	var text strings.Builder
	stream := ""
	for _, write := range allWrites(t, l, trace) {
		if write.Stream != stream {
			stream = write.Stream
			text.WriteString(stream + ":")
		}
		text.Write(write.Data)
	}
	return text.String()
}

func wantTalkerOutput(t *testing.T, l *Library, trace *Trace) {
	t.Helper()
	want := "stdout:out\nstderr:err \xff\nstdout:"
	for event := range 1000 {
		want += fmt.Sprintf("[rr %d %d]", must(trace.Index()).Processes[0].Pid, event)
	}
	want += "ab\nthread\nstderr:child\nexec\nstdout:" + strings.Repeat("x", 1500000)
	if got := transcript(t, l, trace); got != want {
		t.Errorf("got %d bytes, want %d: %.60q ... %q", len(got), len(want), got, strings.TrimRight(got, "x")[max(0, len(strings.TrimRight(got, "x"))-80):])
	}
}

func TestWritesAreTheSameFromTheSavedCopyAndFromAReplay(t *testing.T) {
	l := newLibrary(t)
	_, trace := record(t, l, RecordRequest{Command: []string{build(t, l, "talker.c", "-w")}})
	wantTalkerOutput(t, l, trace)
	saved, index := allWrites(t, l, trace), must(trace.Index())
	for _, write := range saved {
		if index.ProcessOfThread(write.Tid, write.Moment.Event).Pid != write.Pid || (string(write.Data) == "thread\n") != (write.Tid != write.Pid) {
			t.Errorf("%.20q is from process %d, thread %d", write.Data, write.Pid, write.Tid)
		}
	}
	for frame, err := range trace.Frames(t.Context(), saved[0].Moment.Event) {
		check(t, err)
		if frame.State != rrtrace.Exiting || frame.Regs.Result != 4 || saved[0].Moment != moment.AfterSyscall(trace.ID, frame.Tid, frame.Event, frame.Ticks, frame.Regs.PC) {
			t.Errorf("the first write's moment is %+v, in frame %+v", saved[0].Moment, frame)
		}
		break
	}
	check(t, os.Remove(filepath.Join(trace.Path, outputFile)))
	if !reflect.DeepEqual(allWrites(t, l, trace), saved) {
		t.Error("the replay gives other writes")
	}

	ctx, cancel := context.WithCancel(t.Context())
	var last error
	for _, last = range l.Writes(ctx, trace) {
		cancel()
	}
	if cancel(); !errors.Is(last, context.Canceled) {
		t.Errorf("after a cancel: %v", last)
	}
}

func TestWritesOfAHostTraceWithTheSyscallBuffer(t *testing.T) {
	l := newLibrary(t, withHostTraces(t))
	packOnHost(t, l, recordOnHost(t, l, "buffered", buildOnHost(t, l, "talker.c")))
	trace, flushes := must(l.Find("buffered")), 0
	for frame := range trace.Frames(t.Context(), 1) {
		if frame.Kind == rrtrace.SyscallbufFlush {
			flushes++
		}
	}
	if flushes == 0 {
		t.Error("the recording did not use the buffer")
	}
	wantTalkerOutput(t, l, trace)
}

func TestWritesIncludeWhatTheKernelCopied(t *testing.T) {
	l := newLibrary(t)
	writeFile(t, filepath.Join(l.cfg.Workspace, "file"), "copied\n")
	_, trace := record(t, l, shell(`echo first; python3 -IS -c 'import os; os.sendfile(1, os.open("file", 0), 0, 99)'; echo last`))
	if got := transcript(t, l, trace); got != "stdout:first\ncopied\nlast\n" {
		t.Errorf("%q", got)
	}
}

func TestOutputThroughAReopenedStderrIsReportedAndShiftsNothing(t *testing.T) {
	l := newLibrary(t)
	recording, trace := record(t, l, shell("echo first; echo reopened >/dev/stderr; echo last"))
	if got := transcript(t, l, trace); got != "stdout:first\nlast\n" || !strings.HasSuffix(recording.Output, "first\nreopened\nlast\n") {
		t.Errorf("%q, %q", got, recording.Output)
	}
	if !strings.Contains(strings.Join(recording.Warnings, ""), "reopened /dev/stdout") {
		t.Error(recording.Warnings)
	}
}
