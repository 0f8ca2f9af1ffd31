package traces

import "testing"

// chatty records 50,000 writes, which make 100,000 events.
func chatty(b *testing.B) (*Library, *Trace) {
	l := newLibrary(b)
	_, trace := record(b, l, RecordRequest{Command: []string{"dd", "if=/dev/zero", "ibs=50000", "obs=1", "count=1", "status=none"}})
	return l, trace
}

func BenchmarkLibrary(b *testing.B) {
	l, trace := chatty(b)
	b.Run("Find", func(b *testing.B) {
		for b.Loop() {
			must(l.Find(trace.Name))
		}
	})
	b.Run("Index", func(b *testing.B) {
		for b.Loop() {
			must(trace.buildIndex())
		}
	})
	b.Run("Writes", func(b *testing.B) {
		for b.Loop() {
			for _, err := range l.Writes(b.Context(), trace) {
				check(b, err)
			}
		}
	})
}
