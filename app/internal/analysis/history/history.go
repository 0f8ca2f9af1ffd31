// Package history lists the writes to some memory.
package history

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/app/x86"
)

const (
	// maxReads is how many reads in a row a search passes before it looks for changes alone, at full speed.
	maxReads    = 3000
	changesOnly = " Writes that left its value as it was are not all listed."
)

// HistoryRequest asks for the writes to some memory.
type HistoryRequest struct {
	analysis.ExpressionRequest
	Limit        int  `json:"limit,omitempty" default:"50" min:"1" jsonschema:"The most writes in one reply."`
	WholeProcess bool `json:"whole_process,omitempty" jsonschema:"For a variable on the stack, also list what other calls wrote to the same address."`
}

// List lists every write to the memory that an expression names, oldest first.
func List(ctx context.Context, s *analysis.Desk, request HistoryRequest) (History, error) {
	expression, err := session.Line("expression", request.Expression)
	if err != nil {
		return History{}, err
	}
	option := 0
	if request.WholeProcess {
		option = 1
	}
	return analysis.FromSession(ctx, s, request.Ref, request.When, request.FrameNum, func(ctx context.Context, p analysis.Standpoint) (History, error) {
		writes, h, progress, err := answers.PageOf[Write](ctx, s.Answers, answers.PageRequest{
			Question: answers.Ask(p.Trace.ID, "value_history", p.Terms(expression, option)), SessionID: p.SessionID, Page: request.Page, Limit: request.Limit,
			Body: func(ctx context.Context, out *answers.Scan) error {
				w := &watcher{out: out, expression: expression, shown: map[string]string{}}
				return watchAll(ctx, s, p, w, request.WholeProcess)
			},
		})
		if err != nil {
			return History{}, err
		}
		history := History{Expression: expression, Address: h.Address, Span: h.Note, Writes: writes, Progress: progress}
		history.requote(s.Sources.For(p.Trace), request.Page)
		return history, answers.Keep(ctx, s.Answers, p.SessionID, "value_history", expression+" "+h.Address, request.Page, history)
	})
}

// watcher lists the writes to one piece of memory.
type watcher struct {
	out        *answers.Scan
	expression string
	memory     x86.Location
	pinned     string
	integer    *analysis.Shortcut // how to show a plain number without gdb, which would take most of the time
	bits       replay.Part        // if it is a bit-field
	owner      *replay.Call       // the call whose stack holds it, if the search keeps to that
	goCall     *goCall            // that call, if its stack can move
	value      []byte
	shown      map[string]string // formatted values, by their bytes

	// What is known of the instruction before each address, in the present leg.
	writers map[uint64]*writer
	reads   int
}

// writer is an instruction that touched the memory.
type writer struct {
	writes bool
	reads  bool       // and does nothing else to memory
	site   *view.Site // if it is in the user's own code, and so needs no look at the stack
}

func watchAll(ctx context.Context, s *analysis.Desk, p analysis.Standpoint, w *watcher, wholeProcess bool) error {
	legs, err := analysis.Lineage(p.Target)
	if err != nil {
		return err
	}
	from, _ := moment.Parse(w.out.Describe(nil).After) // zero for a new scan
	err = s.DriveFrom(ctx, p, func(r *analysis.Probe) (err error) {
		if err = w.begin(r, wholeProcess); err == nil && w.owner != nil && from.IsZero() {
			from, err = w.enterOwner(r, p.Selection.Tid)
		}
		return err
	})
	for i := len(legs) - 2; i >= 0 && w.owner != nil && from.IsZero() && err == nil; i-- { // the call began before a fork
		err = s.Drive(ctx, legs[i].Target, func(r *analysis.Probe) error {
			if err := r.GoToFork(legs[i]); err != nil {
				return err
			}
			here, err := r.Here()
			if err == nil {
				from, err = w.enterOwner(r, here.Tid)
			}
			return err
		})
	}
	for _, l := range legs[max(0, slices.IndexFunc(legs, func(l analysis.Leg) bool { return l.Holds(from) })):] {
		if err == nil {
			err = s.Drive(ctx, l.Target, func(r *analysis.Probe) error { return w.watch(r, l, from) })
		}
	}
	return err
}

func (w *watcher) begin(r *analysis.Probe, wholeProcess bool) (err error) {
	if err := w.locate(r); err != nil {
		return err
	}
	if w.pinned, err = r.Pin(r.Ctx, w.expression); err != nil {
		return err
	}
	if plain, err := r.Shortcuts(r.Ctx, false, []string{w.expression}); err != nil {
		return err
	} else if kind := plain[0].Kind; kind == "signed" || kind == "unsigned" {
		w.integer = &analysis.Shortcut{Shortcut: plain[0]}
	}
	span := "The whole life of the process."
	if level, err := r.OwnerOf(r.Ctx, w.memory.Start); err != nil {
		return err
	} else if level >= 0 && !wholeProcess {
		call, err := r.CallAt(r.Ctx, level, false)
		if err != nil {
			return err
		}
		if call.Entry != 0 {
			w.owner, span = &call, fmt.Sprintf("This call of %s, whose stack holds it.", call.Place().Function)
			if w.goCall, err = goCallOf(r, call); err != nil {
				return err
			}
		}
	}
	w.out.Describe(func(h *answers.Heading) { h.Address, h.Note = view.Hex(w.memory.Start), cmp.Or(h.Note, span) })
	if w.bits.Bits > 0 {
		w.admitGaps() // its neighbours' writes cannot be told from its own
	}
	return nil
}

// locate finds the memory to watch.
func (w *watcher) locate(r *analysis.Probe) error {
	value, err := r.Locate(r.Ctx, w.expression)
	if err != nil {
		return err
	}
	if err := session.Watchable(w.expression, value); err != nil {
		return err
	}
	w.memory = x86.Location{Kind: x86.Memory, Start: value.Address, Size: value.Size}
	part, err := r.TellingPart(r.Ctx, w.expression)
	if err != nil {
		return err
	}
	if part.Bits > 0 {
		w.bits, w.memory.Start, w.memory.Size = part, part.Address, part.Size
	}
	fits, err := r.Fits(rsp.Traps{w.trap(): ""})
	if err == nil && !fits {
		return fault.New(fault.Limit, "%s spans more than four aligned words, which is all that the processor can watch.", w.expression).
			Then("Ask about one member or element of it.")
	}
	return err
}

func (w *watcher) admitGaps() {
	w.out.Describe(func(h *answers.Heading) { h.Note = strings.TrimSuffix(h.Note, changesOnly) + changesOnly })
}

// enterOwner returns the start of the owning call, or zero if that was before a fork.
func (w *watcher) enterOwner(r *analysis.Probe, tid int) (moment.Moment, error) {
	enter := func(r *analysis.Probe) error { return r.Enter(*w.owner, tid) }
	if w.goCall != nil {
		enter = w.goCall.enter
	}
	if err := enter(r); err != nil || r.Stop().Start {
		return moment.Moment{}, err
	}
	here, err := r.Here()
	return here.Moment, err
}

// rr's write watchpoints miss a write of the value that is already there, so this one
// takes reads too, until they are so many that the search would crawl.
func (w *watcher) trap() rsp.Trap {
	trap := rsp.Trap{Kind: rsp.Access, Address: w.memory.Start, Size: w.memory.Size}
	if w.reads >= maxReads || w.bits.Bits > 0 {
		trap.Kind = rsp.Change
	}
	return trap
}

// watch lists the writes in one leg, from a moment if that is in it.
func (w *watcher) watch(r *analysis.Probe, l analysis.Leg, from moment.Moment) (err error) {
	if l.Holds(from) {
		err = r.Seek(from)
	} else {
		err = r.Rewind()
	}
	if err != nil {
		return err
	}
	w.writers = map[uint64]*writer{}
	if w.goCall != nil {
		moved, err := w.goCall.follow(r)
		if w.memory.Start += moved; err != nil {
			return err
		}
	}
	if w.value, err = r.Read(w.memory.Start, w.memory.Size); err != nil {
		return err
	}
	ends := rsp.Traps{}
	if w.goCall != nil {
		ends = w.goCall.traps()
	} else if w.owner != nil {
		ends[rsp.At(w.owner.Return)] = rsp.Equals(rsp.RSP, w.owner.Base).String()
	}
	for {
		traps := maps.Clone(ends)
		traps[w.trap()] = ""
		stop, err := r.Run(replay.Forward, traps)
		handled, ended := false, !stop.Watch
		if err == nil && w.goCall != nil {
			handled, ended, err = w.keepUp(r, stop)
		}
		if err != nil || ended {
			return err
		} else if handled {
			continue
		}
		if read, err := w.passRead(r); err != nil {
			return err
		} else if read {
			continue
		}
		here, err := r.Here()
		if err != nil || (l.Until != 0 && here.Event >= l.Until) {
			return err
		}
		if err := w.touched(r, here); err != nil {
			return err
		}
	}
}

// passRead counts a stop after an instruction that is known only to read.
func (w *watcher) passRead(r *analysis.Probe) (bool, error) {
	regs, err := r.Registers()
	if by := w.writers[regs[rsp.RIP]]; err != nil || by == nil || !by.reads || w.trap().Kind == rsp.Change {
		return false, err
	}
	if w.reads++; w.reads == maxReads {
		w.admitGaps()
	}
	return true, nil
}

// touched records the access that has just happened, if it was a write.
func (w *watcher) touched(r *analysis.Probe, here replay.Position) error {
	by, err := w.writerBefore(r, here)
	if err != nil {
		return err
	}
	var call *analysis.BufferedCall
	if by.site == nil {
		if call, here, err = finishBufferedCopy(r, here); err != nil {
			return err
		}
	}
	now, err := r.Read(w.memory.Start, w.memory.Size)
	before := w.value
	if w.value = now; err != nil || (!by.writes && slices.Equal(before, now)) || len(before) < len(now) || len(now) < w.memory.Size {
		return err // a read, or the memory came or went
	}
	if w.bits.Bits > 0 && analysis.SameBits(before, now, analysis.MaskOf(w.bits)) {
		return nil
	}
	if w.reads < maxReads {
		w.reads = 0
	}
	row := Write{Pid: r.Target.Process.Pid, ThreadID: r.Target.ThreadNumber(here.Tid), Moment: here.String()}
	if by.site != nil {
		row.Site = *by.site
	} else if row.Site, row.Via, _, err = r.Where(); err != nil {
		return err
	}
	if call != nil {
		row.Via = "system call " + rrtrace.SyscallName(int(call.Number))
	} else if here.AfterSyscall() {
		frame, err := r.LastSyscall(here)
		if row.Via = "system call " + rrtrace.SyscallName(frame.Syscall); err != nil {
			return err
		}
	}
	if row.Before, err = w.show(r, before); err != nil {
		return err
	}
	if row.After, err = w.show(r, now); err != nil {
		return err
	}
	return answers.Add(w.out, row, row.Moment)
}

// finishBufferedCopy returns the buffered call that is being made here, if any. rr's library
// copies the kernel's output a byte at a time, so it also runs to the end of that.
func finishBufferedCopy(r *analysis.Probe, here replay.Position) (*analysis.BufferedCall, replay.Position, error) {
	call, err := r.BufferedCallAt(here.PC)
	if call != nil && here.Cursor != 0 {
		here, err = r.FinishRepeat()
	}
	return call, here, err
}

// writerBefore identifies the instruction that has just run: a watchpoint stops after it.
func (w *watcher) writerBefore(r *analysis.Probe, here replay.Position) (*writer, error) {
	if here.Cursor != 0 { // inside a string instruction, which has written just behind rdi
		return &writer{writes: here.Cursor-w.memory.Start-1 < uint64(w.memory.Size)+64}, nil
	}
	if known := w.writers[here.PC]; known != nil {
		return known, nil
	}
	code, err := r.InstructionsBefore(r.Ctx, here.PC)
	if err != nil || len(code) == 0 {
		return &writer{}, err
	}
	in := code[len(code)-1]
	by := &writer{writes: in.WritesMemory() && in.Mnemonic != "call" && in.Mnemonic != "movs" && in.Mnemonic != "syscall"}
	w.writers[here.PC] = by
	by.reads = !in.WritesMemory() && in.Mnemonic != "nop" && slices.ContainsFunc(in.Operands, func(o x86.Operand) bool { return o.Kind == x86.Memory })
	if !by.writes {
		return by, nil
	}
	place, err := r.PlaceOf(r.Ctx, in.Address)
	if place.User {
		by.site = new(r.Sources.Site(place.Place()))
	}
	return by, err
}

func (w *watcher) show(r *analysis.Probe, raw []byte) (string, error) {
	if w.integer != nil {
		return w.integer.Format(analysis.LittleEndian(w.widen(raw))), nil
	}
	if text, ok := w.shown[string(raw)]; ok {
		return text, nil
	}
	texts, err := r.Format(r.Ctx, w.pinned, w.widen(raw))
	if err != nil {
		return "", err
	}
	if len(w.shown) > 1000 {
		clear(w.shown)
	}
	w.shown[string(raw)] = view.Shorten(texts[0], 200)
	return w.shown[string(raw)], nil
}

// widen moves a bit-field's bits to the start of a whole word.
func (w *watcher) widen(raw []byte) []byte {
	if w.bits.Bits == 0 {
		return raw
	}
	number := analysis.LittleEndian(raw) >> w.bits.FirstBit & (1<<w.bits.Bits - 1)
	if w.bits.Signed {
		number = uint64(analysis.SignExtend(number, uint64(w.bits.Bits)))
	}
	return binary.LittleEndian.AppendUint64(nil, number)
}
