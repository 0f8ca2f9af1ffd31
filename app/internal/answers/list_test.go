package answers

import (
	"context"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rrscope/rrscope/store"
)

// counting lists the numbers below end. It calls during at each.
type counting struct {
	next, end int
	during    func(*Tally[int]) error
}

func (c *counting) Find(ctx context.Context, out *Tally[int]) error {
	for c.next < c.end && ctx.Err() == nil {
		c.next++
		if err := out.Add(c.next - 1); err != nil {
			return err
		}
		if err := c.during(out); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (*counting) Describe(_ context.Context, marks []int, index int, add func(int) bool) error {
	for i, mark := range marks {
		if mark != index+i {
			return errors.New("the index is wrong")
		}
		add(mark)
	}
	return nil
}

func (c *counting) Heading() int { return c.next }

func countTo(end int, during func(*Tally[int]) error) *listing[int, int, int] {
	return newListing(func() Lister[int, int, int] { return &counting{end: end, during: during} })
}

func TestPagesInAnyOrderHoldTheirOwnRows(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		end := random.IntN(5 * keptMarks)
		l := countTo(end, func(out *Tally[int]) error {
			if seed%2 == 0 && out.PageIsFull() && random.IntN(keptMarks) == 0 {
				return ErrEnough
			}
			return nil
		})
		for first, turn := 0, 0; turn < 30; turn++ {
			limit, newest := 1+random.IntN(MaxPage), random.IntN(8) == 0
			want := []int{}
			for i := first; i < min(end, first+limit); i++ {
				want = append(want, map[bool]int{false: i, true: end - 1 - i}[newest])
			}
			page, err := l.page(t.Context(), first, limit, newest)
			if err != nil || !slices.Equal(page.Rows, want) || (page.Complete && (page.Total != end || page.Heading != end)) {
				t.Fatalf("seed %d, %d from %d of %d, newest %t: got %+v (%v)", seed, limit, first, end, newest, page, err)
			}
			if first += limit; random.IntN(3) == 0 {
				first = random.IntN(end + 100)
			}
		}
	}
}

func TestAnInterruptGivesWhatThereIsAndTheSearchGoesOn(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	steps := 0
	l := countTo(100, func(out *Tally[int]) error {
		if steps++; out.Count() == 3 {
			interrupt()
		}
		return nil
	})
	if page, err := l.page(ctx, 0, 10, false); err != nil || !slices.Equal(page.Rows, []int{0, 1, 2}) || page.Complete || page.whole || page.Cursor != "3" {
		t.Fatalf("got %+v (%v)", page, err)
	}
	if page, err := l.page(t.Context(), 3, 2, false); err != nil || !slices.Equal(page.Rows, []int{3, 4}) || page.Total != 100 || steps != 100 {
		t.Fatalf("got %+v after %d steps (%v)", page, steps, err)
	}
}

func TestNothingIsStoredOnceItsTraceIsDeleted(t *testing.T) {
	db, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	k, q := NewKeeper(db, nil, nil), Ask("trace", "tool", 0)
	ctx, end := k.begin(t.Context(), q.traceID)
	defer end()
	if err := errors.Join(k.Forget(t.Context(), q.traceID), k.save(ctx, q, []byte("{}"))); err != nil || ctx.Err() == nil {
		t.Fatalf("the work goes on (%v)", err)
	}
	if _, err := db.Answer(t.Context(), q.traceID, q.text); !errors.Is(err, store.ErrNotFound) {
		t.Fatalf("the answer was stored (%v)", err)
	}
}
