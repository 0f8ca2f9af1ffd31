package races

import (
	"iter"
	"maps"
	"math/bits"
	"slices"

	"github.com/rrscope/rrscope/app/internal/timeline"
)

const (
	wordSize     = 8
	lineSize     = timeline.Line
	linesPerPage = 64
	pageSize     = lineSize * linesPerPage

	// maxLines bounds the shadow, which takes about 12 times the memory that it stands for.
	maxLines = 1 << 18
)

// shadow keeps a W for each word of the shared memory that has been used.
type shadow[W any] struct {
	pages  map[uint64]*page[W]
	recent [64]*page[W]
	lines  int
	full   bool // some line was refused
}

type page[W any] struct {
	number uint64
	shared uint64 // a bit for each line
	lines  [linesPerPage]*[lineSize / wordSize]W
}

// lineSet has, by the number of a page, a bit for each of its lines.
type lineSet map[uint64]uint64

func (s lineSet) ranges() (ranges []timeline.Range) {
	for _, number := range slices.Sorted(maps.Keys(s)) {
		for lines := s[number]; lines != 0; lines &= lines - 1 {
			ranges = appendRange(ranges, timeline.Bytes(number*pageSize+uint64(bits.TrailingZeros64(lines))*lineSize, lineSize))
		}
	}
	return ranges
}

// appendRange adds a range that does not start before the last, joining the two if they meet.
func appendRange(ranges []timeline.Range, r timeline.Range) []timeline.Range {
	if last := len(ranges) - 1; last >= 0 && ranges[last].End >= r.Start {
		ranges[last].End = max(ranges[last].End, r.End)
		return ranges
	}
	return append(ranges, r)
}

func newShadow[W any](shared lineSet) *shadow[W] {
	s := &shadow[W]{pages: make(map[uint64]*page[W], len(shared))}
	for number, lines := range shared {
		s.pages[number] = &page[W]{number: number, shared: lines}
	}
	return s
}

func (s *shadow[W]) page(number uint64) *page[W] {
	slot := &s.recent[number%uint64(len(s.recent))]
	if *slot != nil && (*slot).number == number {
		return *slot
	}
	p := s.pages[number]
	if p != nil {
		*slot = p
	}
	return p
}

// word returns nil for an address that is not shared. Once the shadow is full, only a vital word gets a new line.
func (s *shadow[W]) word(address uint64, vital bool) *W {
	p, index := s.page(address/pageSize), address/lineSize%linesPerPage
	if p == nil || p.shared>>index&1 == 0 {
		return nil
	}
	if p.lines[index] == nil {
		if s.lines >= maxLines && !vital {
			s.full = true
			return nil
		}
		p.lines[index] = new([lineSize / wordSize]W)
		s.lines++
	}
	return &p.lines[index][address%lineSize/wordSize]
}

// sharedIn yields the parts of a range that are shared, a line at a time. It is quick for a range of any size.
func (s *shadow[W]) sharedIn(r timeline.Range) iter.Seq2[*page[W], timeline.Range] {
	return func(yield func(*page[W], timeline.Range) bool) {
		if r.End <= r.Start {
			return
		}
		first, last := r.Start/pageSize, (r.End-1)/pageSize
		if last-first <= uint64(len(s.pages)) {
			for number := first; number <= last && s.page(number).parts(r, yield); {
				number++
			}
			return
		}
		for _, number := range slices.Sorted(maps.Keys(s.pages)) {
			if first <= number && number <= last && !s.pages[number].parts(r, yield) {
				return
			}
		}
	}
}

func (p *page[W]) parts(r timeline.Range, yield func(*page[W], timeline.Range) bool) bool {
	if p == nil {
		return true
	}
	base := p.number * pageSize
	for at := max(r.Start, base); at < min(r.End, base+pageSize); at = at&^(lineSize-1) + lineSize {
		if p.shared>>((at-base)/lineSize)&1 != 0 && !yield(p, timeline.Range{Start: at, End: min(r.End, at&^(lineSize-1)+lineSize)}) {
			return false
		}
	}
	return true
}

func (s *shadow[W]) sharesAny(r timeline.Range) bool {
	for range s.sharedIn(r) {
		return true
	}
	return false
}

// forget empties the words of a range, whose memory begins a new life.
func (s *shadow[W]) forget(r timeline.Range) {
	for p, part := range s.sharedIn(r) {
		line := &p.lines[part.Start/lineSize%linesPerPage]
		switch {
		case *line == nil:
		case part.End-part.Start == lineSize:
			*line = nil
			s.lines--
		default:
			clear((*line)[part.Start%lineSize/wordSize : (part.End-1)%lineSize/wordSize+1])
		}
	}
}

// maskOf returns a bit for each byte that a range has in the word at an address.
func maskOf(r timeline.Range, word uint64) uint8 {
	first, end := max(r.Start, word)-word, min(r.End-word, wordSize)
	return uint8(1<<end - 1<<first)
}

// bytesOf is the reverse of maskOf.
func bytesOf(mask uint8, word uint64) timeline.Range {
	return timeline.Range{Start: word + uint64(bits.TrailingZeros8(mask)), End: word + uint64(bits.Len8(mask))}
}
