package rrtrace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/andybalholm/brotli"

	"github.com/rrscope/rrscope/app/testkit"
)

// reblock copies a trace's events into blocks so small that most frames span several.
func reblock(t testing.TB, dir string, size int) string {
	var file []byte
	out := brotli.NewWriterOptions(nil, brotli.WriterOptions{LGWin: 10})
	for plain := range slices.Chunk(plainStream(t, dir, "events"), size) {
		var packed bytes.Buffer
		out.Reset(&packed)
		if _, err := out.Write(plain); errors.Join(err, out.Close()) != nil {
			t.Fatal(err)
		}
		file = binary.LittleEndian.AppendUint32(file, uint32(packed.Len()))
		file = append(binary.LittleEndian.AppendUint32(file, uint32(len(plain))), packed.Bytes()...)
	}
	copied := t.TempDir()
	if err := os.WriteFile(filepath.Join(copied, "events"), file, 0o600); err != nil {
		t.Fatal(err)
	}
	return copied
}

func TestSeekingFindsWhatReadingThroughFinds(t *testing.T) {
	dir, _ := recordSample(t)
	all := collect(t, Frames(dir))
	if len(all) < 2*markEvery {
		t.Fatalf("only %d frames", len(all))
	}
	var readers sync.WaitGroup
	for _, events := range []*Events{NewEvents(dir), NewEvents(reblock(t, dir, 997))} {
		for seed := range uint64(3) {
			readers.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				for range 5 {
					skipped := random.IntN(len(all) + 1)
					var got []Frame
					for frame, err := range events.Frames(t.Context(), int64(skipped)+1) {
						if got = append(got, frame); err != nil {
							t.Error(err)
						}
					}
					if !slices.EqualFunc(got, all[skipped:], func(a, b Frame) bool { return reflect.DeepEqual(a, b) }) {
						t.Errorf("the frames after event %d differ", skipped)
					}
				}
			})
		}
	}
	readers.Wait()

	var got, want []string
	events := NewEvents(dir)
	for event := range int64(len(all)) + 2 {
		writes, err := events.WritesAt(t.Context(), event)
		if err != nil {
			t.Fatal(err)
		}
		for _, w := range writes {
			got = append(got, fmt.Sprintf("tid:%d, addr:%#x, length:%#x", w.Tid, w.Address, w.Size))
		}
	}
	want = regexp.MustCompile(`tid:\d+, addr:\w+, length:0x\w+`).FindAllString(testkit.Run(t, dir, "rr", "dump", "-m", "."), -1)
	if len(got) == 0 || !slices.Equal(got, want) {
		t.Errorf("writes %v, and rr has %v", got, want)
	}
}

func BenchmarkSeek(b *testing.B) {
	dir, _ := recordSample(b)
	events := NewEvents(dir)
	for i := int64(0); b.Loop(); i++ {
		for range events.Frames(b.Context(), markEvery+i%markEvery) {
			break
		}
	}
}
