package traces

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/rrscope/rrscope/app/internal/safely"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/sandbox"
)

const (
	outputFile     = "rrscope.output"
	maxSavedOutput = 16 << 20
	maxWriteData   = 1 << 20
)

// Write is output from one system call. One of more than 1 MiB comes as several with the same Moment.
type Write struct {
	Stream   string // "stdout" or "stderr", as they were when the recording began
	Pid, Tid int
	Moment   moment.Moment // just after the call returned
	Data     []byte
}

// source supplies the bytes of each transfer in turn. It returns nil for one whose bytes it lacks.
type source func(transfer) (io.Reader, error)

var errStopped = errors.New("the consumer has enough")

// Writes yields everything that any process wrote to stdout and stderr, in order.
//
// The trace says who wrote how much and when. The bytes come from the copy that
// Record saved or, without one, from a replay.
func (l *Library) Writes(ctx context.Context, t *Trace) iter.Seq2[Write, error] {
	return func(yield func(Write, error) bool) {
		var err error
		if saved, missing := rrtrace.OpenFile(t.Path, outputFile); missing == nil {
			defer func() { _ = saved.Close() }()
			in := bufio.NewReader(saved)
			err = t.emitWrites(ctx, func(transfer) (io.Reader, error) { return in, nil }, yield)
			if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
				err = t.unreadable(&rrtrace.DamagedError{File: outputFile, Err: io.ErrUnexpectedEOF})
			}
		} else {
			err = l.replayWrites(ctx, t, yield)
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(Write{}, err)
		}
	}
}

func (t *Trace) emitWrites(ctx context.Context, next source, yield func(Write, error) bool) error {
	for transfer, err := range t.transfers(ctx) {
		if err != nil {
			return err
		}
		in, err := next(transfer)
		if err != nil {
			return err
		}
		for left := transfer.size; in != nil && left > 0; left -= maxWriteData {
			transfer.Data = make([]byte, min(left, maxWriteData))
			if _, err := io.ReadFull(in, transfer.Data); err != nil {
				return err
			}
			if !yield(transfer.Write, nil) {
				return errStopped
			}
		}
	}
	return nil
}

func (l *Library) replayWrites(ctx context.Context, t *Trace, yield func(Write, error) bool) error {
	ctx, end, err := l.begin(ctx)
	if err != nil {
		return err
	}
	defer end()
	replay := echo{trace: t, ctx: ctx}
	defer replay.stop()
	err = t.emitWrites(ctx, replay.next, yield)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return t.ReplayFailure(replay.process.Wait(), replay.noise.String())
	}
	return err
}

// echo is a replay that prints the program's output, each write after a mark with its event.
// It starts when the first bytes are needed, so a silent program costs no replay.
type echo struct {
	trace   *Trace
	ctx     context.Context
	process *sandbox.Process
	pipe    *os.File
	in      *bufio.Reader
	noise   sandbox.Excerpt // what rr itself printed
}

func (e *echo) start() error {
	if err := e.trace.CheckReplayable(); err != nil {
		return err
	}
	pipe, out, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = out.Close() }()
	l := e.trace.library
	argv := l.host.RR(e.trace.Counter, "--mark-stdio", "replay", "-a", MountPoint)
	process, err := l.box.Start(sandbox.Spec{Argv: argv, Mounts: []sandbox.Mount{e.trace.Mount()}, Stdout: out, Stderr: out})
	if err != nil {
		_ = pipe.Close()
		return err
	}
	e.process, e.pipe, e.in = process, pipe, bufio.NewReaderSize(pipe, 64<<10)
	context.AfterFunc(e.ctx, safely.Func(process.Kill))
	return nil
}

func (e *echo) stop() {
	if e.process != nil {
		e.process.Kill()
		_ = e.pipe.Close()
	}
}

// next skips to the mark of a transfer. The bytes of earlier ones have been taken
// by count, so a mark that a program printed is never searched.
func (e *echo) next(wanted transfer) (io.Reader, error) {
	if !wanted.echoed {
		return nil, nil
	}
	if e.process == nil {
		if err := e.start(); err != nil {
			return nil, err
		}
	}
	mark := fmt.Appendf(nil, "[rr %d %d]", wanted.Pid, wanted.entered)
	for {
		text, err := e.in.ReadSlice(']')
		before, found := bytes.CutSuffix(text, mark)
		_, _ = e.noise.Write(before)
		if found {
			return e.in, nil
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
	}
}

// savedOutput collects a program's output while it is recorded, unless there is too much.
type savedOutput struct {
	data       []byte
	overflowed bool
}

func (s *savedOutput) Write(data []byte) (int, error) {
	if s.overflowed = s.overflowed || len(s.data)+len(data) > maxSavedOutput; s.overflowed {
		s.data = nil
	} else {
		s.data = append(s.data, data...)
	}
	return len(data), nil
}

// outputSize adds up what the trace's processes wrote to stdout and stderr.
func (t *Trace) outputSize(ctx context.Context) (total int64, _ error) {
	for transfer, err := range t.transfers(ctx) {
		if err != nil {
			return 0, err
		}
		total += transfer.size
	}
	return total, nil
}
