package diagnose

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/heap"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/app/x86"
)

const (
	// allocatorSteps bounds the walk through the call of the allocator that failed.
	allocatorSteps = 3000
	// suspectWords is how many of the last words that it read are searched for a stray write.
	suspectWords = 4
)

// suggestForAllocator asks about the pointer that free refused, and about the word that made the allocator give up.
func (e *examiner) suggestForAllocator(mentions []analysis.Mention) error {
	found, err := e.BackToCall("free", "realloc", "malloc", "calloc")
	if err != nil || !found {
		return err
	}
	regs, err := e.Registers()
	if err != nil {
		return err
	}
	if analysis.InFree(e.frames) {
		e.suggestRefused(mentions, regs[rsp.RDI])
	}
	if strings.Contains(e.failure.Report.Message, "double free detected") {
		return nil
	}
	word, err := strayWrite(e.Probe)
	if word == 0 {
		return err
	}
	call := originOf(e.wordAt(x86.Location{Start: word, Size: 8}), "To find the write that damaged the allocator's own data: an overflow, or a write to a freed block.")
	if analysis.InFree(e.frames) {
		e.finding.refused, e.Alternatives = e.Next.Arguments.Expression, slices.Insert(e.Alternatives, 0, call)
	} else {
		e.Next = call
	}
	return err
}

func (e *examiner) suggestRefused(mentions []analysis.Mention, pointer uint64) {
	e.FaultAddress = view.Hex(pointer)
	expression := e.FaultAddress
	if at := slices.IndexFunc(mentions, func(m analysis.Mention) bool { return m.Pointer && m.Number == pointer }); at >= 0 {
		expression = mentions[at].Expression
		e.Alternatives = append(e.Alternatives, originOf(expression, "To find where that pointer came from."))
	}
	e.Next = lifeOf(expression, "To see where the block that free refused was allocated and freed.")
}

// strayWrite starts at the entry of a call of the allocator that fails. Of the last
// words that the call reads, it returns one that other code wrote, or 0.
func strayWrite(r *analysis.Probe) (uint64, error) {
	entry, err := r.Here()
	if err != nil {
		return 0, err
	}
	words, err := wordsRead(r)
	for _, word := range words[:min(len(words), suspectWords)] {
		write, err := timeline.LastWrite(r, timeline.Bytes(word, 8), entry.Moment)
		if err != nil {
			return 0, err
		} else if write == nil || write.Kind == timeline.Mapped {
			continue
		}
		if err := r.Seek(write.At); err != nil {
			return 0, err
		}
		frames, err := r.ToOwnCode()
		if err != nil {
			return 0, err
		}
		if own := frames.User(); (own.User || own.Library == "") && !analysis.InMalloc(frames) && !analysis.InFree(frames) {
			return word, nil
		}
	}
	return 0, err
}

// wordsRead steps to the next system call or signal, and returns the words read through pointers, the last first.
func wordsRead(r *analysis.Probe) (words []uint64, err error) {
	for range allocatorSteps {
		in, machine, err := r.Current()
		if err != nil || in.Mnemonic == "syscall" {
			return words, err
		}
		stop, err := r.Step(replay.Forward, nil)
		if err != nil || stop.Signal != 0 || replay.AtBoundary(stop) {
			return words, err
		}
		for _, o := range in.Inputs() {
			if at := o.Resolve(machine).Start; o.Kind == x86.Memory && o.Size == 8 && o.Base >= 0 && !o.ThreadLocal && !in.WritesMemory() && !analysis.IsNear(at, machine.Regs[rsp.RSP]) {
				words = slices.Insert(slices.DeleteFunc(words, func(word uint64) bool { return word == at }), 0, at)
			}
		}
	}
	return nil, nil
}

// lookAtHeap lets the life of a block decide the next call. A pointer that has no life to tell changes nothing.
func lookAtHeap(ctx context.Context, s *analysis.Desk, target replay.Target, found *finding) {
	d := &found.Diagnosis
	p, err := standpointOf(target, found.State)
	if err != nil {
		return
	}
	glance := func(pointer string) (heap.Allocation, error) {
		life, err := heap.Glance(ctx, s, p, pointer)
		found.partial = found.partial || (err != nil && !errors.Is(err, heap.ErrBusy) && fault.CodeOf(err) != fault.Invalid)
		return life, err
	}
	if found.refused != "" { // a sound pointer leaves only damage to explain the refusal
		life, err := glance(found.refused)
		if err == nil && life.Block != nil && life.Block.Offset == 0 && !life.Dangling {
			d.Next, d.Alternatives[0] = d.Alternatives[0], d.Next
		}
	}
	for _, holder := range found.holders {
		call := lifeOf(holder, "To see whether that memory had been freed, and where.")
		life, err := glance(holder)
		if err == nil && life.Dangling {
			d.Heap, d.Next, d.Alternatives = life.Summary, call, slices.Insert(d.Alternatives, 0, d.Next)
			return
		} else if err == nil && isUninitialized(ctx, s, p, d.Next, life) {
			d.Heap = fmt.Sprintf("%s is uninitialised: nothing has written it since its block was allocated by %s.",
				d.Next.Arguments.Expression, life.Events[len(life.Events)-1].Cite())
			call.Why = "To see where the block that was never initialised was allocated."
			d.Next, d.Alternatives = call, slices.Insert(d.Alternatives, 0, d.Next)
			return
		} else if life.State == "reused" || errors.Is(err, heap.ErrBusy) { // the caller can still ask
			d.Alternatives = append(d.Alternatives, call)
		}
	}
}

// isUninitialized reports whether the value that a call asks about lies in a live block, and is older than that block.
func isUninitialized(ctx context.Context, s *analysis.Desk, p analysis.Standpoint, call view.Call, life heap.Allocation) bool {
	if life.Block == nil || call.Tool != "value_origin" || call.Arguments.FrameNum != nil {
		return false
	}
	born := life.Events[len(life.Events)-1]
	start, _ := strconv.ParseUint(born.Address, 0, 64) // it was made from one
	allocatedAt, _ := moment.Parse(born.Moment)
	if born.Event != heap.Reused || !strings.HasPrefix(born.Call, "malloc") { // calloc and realloc fill the block before they return
		return false
	}
	older := false
	err := s.DriveFrom(ctx, p, func(r *analysis.Probe) error {
		value, err := r.Locate(ctx, call.Arguments.Expression)
		if err != nil || value.Address-start >= born.Size {
			return err
		}
		write, err := timeline.LastWrite(r, timeline.Bytes(value.Address, min(value.Size, 8)), p.At)
		older = write != nil && write.Kind != timeline.Mapped && write.At.Before(allocatedAt)
		return err
	})
	return err == nil && older
}
