package bench

import (
	"fmt"
	"strconv"
	"testing"
	"time"
)

// listTarget is how many plain replays a list may take, with its exact total.
const listTarget = 2

// listing times lists of one recording, once the pass is over and a spare gdb has started.
type listing struct {
	*service
	replay time.Duration
}

func startListing(b *testing.B, source string, turns int) listing {
	s := start(b)
	program := s.compile(source)
	replay := s.plainReplay(program, strconv.Itoa(turns))
	s.call("diagnose", args{"trace": s.recordCommand(program, strconv.Itoa(turns))})
	s.call("calls", args{"location": "main"})
	return listing{s, replay}
}

func (l listing) time(work, tool string, request args, total int) {
	took := timed(func() {
		if page := l.call(tool, request); page.Int("total") != total || (page.Has("complete") && !page.Bool("complete")) {
			l.b.Fatalf("want a total of %d: %.2000s", total, page)
		}
	})
	reportReplays(work, took, l.replay, listTarget)
}

func BenchmarkTwentyMillionHits(b *testing.B) {
	const turns = 20_000_000
	l := startListing(b, "longrun.c", turns)
	l.time("calls, a condition that is never true", "calls", args{"location": "bump", "condition": "k == 0"}, 0)
	l.time("calls, one that is always true", "calls", args{"location": "bump", "condition": "k > 0"}, turns)
	l.time("calls, with none", "calls", args{"location": "bump"}, turns)
}

func BenchmarkMillionsOfWritesAndBlocks(b *testing.B) {
	for _, turns := range []int{1_000_000, 10_000_000} {
		b.Run(fmt.Sprint(turns), func(b *testing.B) {
			l := startListing(b, "blocks.c", turns)
			l.time("value_history", "value_history", args{"expression": "total"}, turns)
			l.time("value_history, with a condition", "value_history", args{"expression": "total", "condition": "new == old"}, 1)
			l.time("allocation", "allocation", args{"expression": "m"}, 2*turns)
		})
	}
}
