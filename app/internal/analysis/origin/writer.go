package origin

import (
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/origin/track"
	"github.com/rrscope/rrscope/app/x86"
)

// Write is the instruction that last wrote a location.
type Write struct {
	x86.Instruction
	Machine x86.Machine
	Part    x86.Location // of the location, that it wrote
}

// LastWrite goes back to just before the last instruction that wrote any of a location. It returns nil
// if none did, or if the kernel wrote it since, and then leaves the replay anywhere.
func LastWrite(r *analysis.Probe, l x86.Location) (*Write, error) {
	t, err := newTracker(r)
	if err != nil {
		return nil, err
	}
	defer t.Close()
	here, err := r.Now()
	if err != nil {
		return nil, err
	}
	from, err := t.Anchor(here)
	if err != nil {
		return nil, err
	}
	w, err := t.LastWrite(track.Whole(l, nil), from)
	if err != nil || !w.IsInstruction() {
		return nil, track.IgnoreTooFar(err)
	}
	in, err := t.Instruction(w.At)
	if err == nil {
		_, err = visit(r, w.At)
	}
	return &Write{in, w.Machine, w.Part}, err
}
