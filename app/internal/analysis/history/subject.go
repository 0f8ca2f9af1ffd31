package history

import (
	"encoding/binary"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
)

// sampleSize is how much of a value a record holds.
const sampleSize = 8

// subject is the memory that an expression names, and how to show what it holds.
type subject struct {
	bytes   timeline.Range
	pinned  string
	integer *analysis.Shortcut // how to show a plain number without gdb
	bits    replay.Part        // if it is a bit-field
	owner   *replay.Call       // the call whose stack holds it
	goCall  *goCall            // that call, if its stack can move
	static  bool               // it is a global
}

func locate(r *analysis.Probe, expression string) (s subject, err error) {
	value, err := r.Locate(r.Ctx, expression)
	if err != nil {
		return s, err
	}
	if err := session.Watchable(expression, value); err != nil {
		return s, err
	}
	part, err := r.TellingPart(r.Ctx, expression)
	if s.bytes = timeline.Bytes(value.Address, value.Size); err != nil {
		return s, err
	} else if part.Bits > 0 {
		s.bits, s.bytes = part, timeline.Bytes(part.Address, part.Size)
	}
	if s.pinned, err = r.Pin(r.Ctx, expression); err != nil {
		return s, err
	}
	if plain, err := r.Shortcuts(r.Ctx, false, []string{expression}); err != nil {
		return s, err
	} else if kind := plain[0].Kind; kind == "signed" || kind == "unsigned" {
		s.integer = &analysis.Shortcut{Shortcut: plain[0]}
	}
	return s, s.findHome(r)
}

func (s *subject) findHome(r *analysis.Probe) error {
	global, err := r.GlobalAt(r.Ctx, s.bytes.Start)
	if s.static = global != ""; err != nil || s.static {
		return err
	}
	level, err := r.OwnerOf(r.Ctx, s.bytes.Start)
	if err != nil || level < 0 {
		return err
	}
	call, err := r.CallAt(r.Ctx, level, false)
	if err == nil && call.Entry != 0 {
		s.owner = &call
		s.goCall, err = goCallOf(r, call)
	}
	return err
}

func (s *subject) size() int { return int(s.bytes.End - s.bytes.Start) }

func (s *subject) isWide() bool { return s.size() > sampleSize }

// number returns the value in a sample, with a bit-field's bits moved to the start.
func (s *subject) number(sample uint64) uint64 {
	if s.bits.Bits == 0 {
		return sample & (1<<(8*min(s.size(), sampleSize)) - 1)
	}
	number := sample >> s.bits.FirstBit & (1<<s.bits.Bits - 1)
	if s.bits.Signed {
		return uint64(analysis.SignExtend(number, uint64(s.bits.Bits)))
	}
	return number
}

func (s *subject) raw(sample uint64) []byte {
	return binary.LittleEndian.AppendUint64(nil, s.number(sample))
}

// show formats values.
func (s *subject) show(r *analysis.Probe, before, after []byte) (_, _ string, err error) {
	if s.integer != nil {
		return s.integer.Format(analysis.LittleEndian(before)), s.integer.Format(analysis.LittleEndian(after)), nil
	}
	texts, err := r.Format(r.Ctx, s.pinned, before, after)
	if err != nil {
		return "", "", err
	}
	return view.Shorten(texts[0], 200), view.Shorten(texts[1], 200), nil
}

// whole pads a value that was not all mapped.
func (s *subject) whole(raw []byte) []byte {
	return append(raw, make([]byte, max(0, s.size()-len(raw)))...)
}
