package races

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/view"
)

// Rust's Mutex calls no function that could be hooked. Those that a thread holds are found through the guards on its stack.

// mutex is the futex word of one, and its name.
type mutex struct {
	word timeline.Range
	name string
}

// addRustLocks leaves the replay anywhere.
func (r *reader) addRustLocks(v *visit) error {
	if !strings.HasSuffix(string(v.access.File), ".rs") {
		return nil
	}
	locked, err := r.lockedMutexes(v)
	for _, m := range locked {
		// The guard may have been dropped, and the lock since taken by another thread.
		taking, err := timeline.Last(r, timeline.Query{Watch: timeline.Writes, Ranges: []timeline.Range{m.word}, Until: r.momentOf(v.use)},
			func(w *timeline.Record) bool { return uint32(w.Before) == 0 && uint32(w.After) != 0 })
		if err != nil {
			return err
		} else if taking != nil && taking.At.Tid == int(v.tid) && !slices.Contains(v.access.Locks, m.name) {
			v.access.Locks = append(v.access.Locks, m.name)
		}
	}
	return err
}

// lockedMutexes returns those that are locked, of the guards in the user's frames.
func (r *reader) lockedMutexes(v *visit) (locked []mutex, err error) {
	if err := r.goTo(v.use); err != nil {
		return nil, err
	}
	for _, frame := range slices.Backward(v.access.Stack) {
		if !frame.User {
			continue
		}
		if _, err := r.Select(r.Ctx, replay.Selection{Tid: int(v.tid), Level: frame.FrameNum}); err != nil {
			return nil, err
		}
		words, err := r.guardedWords()
		if err != nil {
			return nil, err
		}
		for _, word := range words {
			if word == nil || word.Address == 0 || word.Number == 0 || len(locked) == maxLocks {
				continue
			}
			name, err := r.LockName(r.Ctx, word.Address)
			if err != nil {
				return nil, err
			}
			locked = append(locked, mutex{timeline.Bytes(word.Address, 4), lockLabel(name, word.Address)})
		}
	}
	return locked, nil
}

// guardedWords returns the futex word of each guard in the selected frame, or nil for one that cannot be read.
func (r *reader) guardedWords() ([]*replay.Value, error) {
	variables, err := r.Variables(r.Ctx, false)
	var words []string
	for _, variable := range variables {
		if kind, _, _ := strings.Cut(string(variable.Type), "<"); strings.HasSuffix(kind, "::MutexGuard") {
			words = append(words, variable.Name+".lock.inner.futex")
		}
	}
	if err != nil || len(words) == 0 {
		return nil, err
	}
	return r.LocateEach(r.Ctx, words)
}

func lockLabel(name string, address uint64) string {
	return view.Shorten(cmp.Or(lockMember.ReplaceAllString(name, ""), view.Hex(address)), maxValue)
}
