package compare

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rsp"
)

// This file compares the values that the calls of two runs took and gave.

const (
	maxSamples = 400_000 // in one run
	textWords  = 4       // how much of a text is compared
	result     = "result"
)

// slot is where a function has one of its values: see coverage.py.
type slot struct {
	Name, Kind       string
	Size             int
	Register, Length rsp.Register
}

func (s slot) site(address uint64) timeline.Site {
	site := timeline.Site{Address: address}
	if s.Kind != "text" && s.Kind != "string" {
		site.Program, site.Values = site.Program.Register(s.Register), 1
		return site
	}
	for site.Values < textWords {
		site.Program, site.Values = site.Program.Word(s.Register, 8*int64(site.Values)), site.Values+1
	}
	if s.Kind == "string" {
		site.Program, site.Values = site.Program.Register(s.Length), site.Values+1
	}
	return site
}

// valueOf keeps what should be the same in both runs: of a pointer, only whether it is null.
func (s *series) valueOf(hit *timeline.Record) uint64 {
	switch {
	case hit.Unreadable:
		return 0
	case s.Kind == "pointer":
		return min(hit.Values[0], 1)
	case s.Kind != "text" && s.Kind != "string":
		return hit.Values[0] & (math.MaxUint64 >> (64 - 8*s.Size))
	}
	raw, _ := binary.Append(nil, binary.LittleEndian, hit.Values[:textWords]) // words always encode
	text, _, _ := strings.Cut(string(raw), "\x00")
	length := uint64(len(text))
	if s.Kind == "string" {
		length = hit.Values[textWords]
		text = string(raw[:min(length, uint64(len(raw)))])
	}
	if length == 0 && s.Kind == "string" { // its pointer may be null, or not
		return 0
	}
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(text))
	value := hash.Sum64() + length
	if _, known := s.texts[value]; !known {
		s.texts[value] = strconv.Quote(text) + map[bool]string{true: "..."}[len(text) == len(raw)]
	}
	return value
}

func (s *series) format(value uint64) string {
	switch shift := 64 - 8*s.Size; s.Kind {
	case "signed":
		return fmt.Sprint(int64(value) << shift >> shift)
	case "unsigned":
		return fmt.Sprint(value)
	case "bool":
		return fmt.Sprint(value != 0)
	case "pointer":
		return []string{"null", "not null"}[value]
	case "float":
		if s.Size == 4 {
			return fmt.Sprint(math.Float32frombits(uint32(value)))
		}
		return fmt.Sprint(math.Float64frombits(value))
	case "string":
		return cmp.Or(s.texts[value], `""`)
	}
	return cmp.Or(s.texts[value], "null or unreadable")
}

// series is the values that one slot held, call after call.
type series struct {
	slot
	function  *function
	addresses []uint64 // the function's start, or its returns

	samples []sample
	texts   map[uint64]string // by value
	cut     bool              // there were more
}

type sample struct {
	clock, pc, value uint64
	tid              int
}

func (s sample) at() moment.Moment { return moment.Moment{Tid: s.tid, Clock: s.clock, PC: s.pc} }

// sampleAll fills in the first values of each series.
func sampleAll(t timeline.Timeline, within scope, all []*series) error {
	var sites []timeline.Site
	var owners []*series
	for _, s := range all {
		for _, address := range s.addresses {
			sites, owners = append(sites, s.site(address)), append(owners, s)
		}
	}
	quota := maxSamples / max(1, len(all))
	return gather(t, within, sites, func(site int, hit *timeline.Record) bool {
		s := owners[site]
		if s.cut = len(s.samples) == quota; !s.cut {
			s.samples = append(s.samples, sample{hit.At.Clock, hit.At.PC, s.valueOf(hit), hit.At.Tid})
		}
		return !s.cut
	})
}

func (s *series) inOneThread() bool {
	return !slices.ContainsFunc(s.samples, func(each sample) bool { return each.tid != s.samples[0].tid })
}

// incidental classes a number of so many bytes that means nothing to another run: any address, or the id of a run's nth thread. It gives 0 for others.
type incidental func(value uint64, size int) int

// seriesPair is the same slot in the failing and the passing run.
type seriesPair [2]*series

// firstDifference returns the first calls of each that differ, or false. Those of several threads may come in any order.
func (p seriesPair) firstDifference(ignore [2]incidental) (calls [2]int, found bool) {
	class := func(side, call int) int {
		if s := p[side]; s.Kind == "signed" || s.Kind == "unsigned" {
			return ignore[side](s.samples[call].value, s.Size)
		}
		return 0
	}
	if p[0].inOneThread() && p[1].inOneThread() {
		for i := range min(len(p[0].samples), len(p[1].samples)) {
			if p[0].samples[i].value != p[1].samples[i].value && (class(0, i) == 0 || class(0, i) != class(1, i)) {
				return [2]int{i, i}, true
			}
		}
		return calls, false
	}
	for side := range p {
		if calls[side] = p[side].firstBeyond(p[1-side], func(call int) bool { return class(side, call) != 0 }); calls[side] < 0 {
			return calls, false
		}
	}
	return calls, !p[0].cut && !p[1].cut
}

// firstBeyond returns the first call whose value the other series has no more of, or -1.
func (s *series) firstBeyond(other *series, ignored func(call int) bool) int {
	left := map[uint64]int{}
	for _, each := range other.samples {
		left[each.value]++
	}
	for i, each := range s.samples {
		if left[each.value]--; left[each.value] < 0 && !ignored(i) {
			return i
		}
	}
	return -1
}

// differingCall is the first call of a function that differs, with the slots that do.
type differingCall struct {
	pairs []seriesPair
	calls [2]int
}

func (d differingCall) sample(side int) sample { return d.pairs[0][side].samples[d.calls[side]] }

// differingCalls returns one for each function, in the failing run's order.
func differingCalls(pairs []seriesPair, ignore [2]incidental) (found []differingCall) {
	var all []differingCall
	for _, pair := range pairs {
		if calls, differs := pair.firstDifference(ignore); differs {
			all = append(all, differingCall{[]seriesPair{pair}, calls})
		}
	}
	slices.SortStableFunc(all, func(a, b differingCall) int {
		return cmp.Or(cmp.Compare(a.sample(0).clock, b.sample(0).clock), cmp.Compare(a.sample(0).pc, b.sample(0).pc))
	})
	for _, d := range all {
		at := slices.IndexFunc(found, func(first differingCall) bool { return first.pairs[0][0].function == d.pairs[0][0].function })
		if at < 0 {
			found = append(found, d)
		} else if found[at].sample(0).at() == d.sample(0).at() && found[at].calls == d.calls {
			found[at].pairs = append(found[at].pairs, d.pairs[0])
		}
	}
	return found
}
