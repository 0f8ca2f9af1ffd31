package traces

import "iter"

// Peers yields the other recent traces in which the same program ran to its end and did not fail, the newest first.
func (l *Library) Peers(t *Trace) iter.Seq[*Trace] {
	return func(yield func(*Trace) bool) {
		entries := l.scan()
		for _, entry := range entries[:min(len(entries), passingSearch)] {
			facts := readFacts(entry.Path)
			if facts.Program == "" || facts.Program != t.Facts.Program || facts.Failed == nil || *facts.Failed || facts.CutOffEvent > 0 {
				continue
			}
			if other, err := l.Find(entry.Path); err == nil && other.ID != t.ID && !yield(other) {
				return
			}
		}
	}
}
