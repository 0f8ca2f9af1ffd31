package origin

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/origin/track"
	"github.com/rrscope/rrscope/app/internal/gdb"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/app/x86"
)

// sort is the kind of a scalar, as far as showing it goes. It is "" if that is not known.
type sort string

const (
	signed    sort = "signed"
	unsigned  sort = "unsigned"
	floating  sort = "float"
	pointer   sort = "pointer"
	character sort = "character"
)

// name is what the program calls some memory.
type name struct {
	Name  string // "" if nothing does
	Exact bool   // it evaluates to just those bytes in the frame, and so has a sort and a value
	Sort  sort
	Value string
}

// spot is a moment that the replay has been taken to, and the user's line that is running.
type spot struct {
	Event
	at    moment.Moment
	frame replay.Frame
}

func (l *leg) visit(at moment.Moment) (s spot, err error) {
	if s.at, err = visit(l.r, at); err != nil {
		return s, err
	}
	var frames replay.Frames
	if s.Site, s.Via, frames, err = l.r.Where(); err == nil {
		s.frame, s.Moment, s.ThreadID = frames.User(), s.at.String(), l.r.Target.ThreadNumber(s.at.Tid)
	}
	return s, err
}

// nameAt names some memory as the spot's line would. The replay must stand there.
func (l *leg) nameAt(s spot, at x86.Location) (name, error) {
	if at.Kind != x86.Memory {
		return name{}, nil
	}
	mentions := []string{}
	for _, m := range analysis.Mentioned(s.Source) {
		mentions = append(mentions, m.Expression)
	}
	for _, m := range analysis.Mentioned(s.Source) {
		if m.Dereferenced() && m.After != "" && !strings.ContainsAny(m.After[:1], "[.") && !strings.HasPrefix(m.After, "->") {
			mentions = append(mentions, "*"+m.Expression)
		}
	}
	found, err := gdb.Run[name](l.r.Ctx, l.r.Scripts, "origins.name", struct {
		Address  uint64   `json:"address"`
		Size     int      `json:"size"`
		Level    int      `json:"level"`
		Mentions []string `json:"mentions"`
	}{at.Start, at.Size, s.frame.Level, mentions})
	found.Name, found.Value = view.Shorten(found.Name, 200), view.Shorten(found.Value, 120)
	return found, err
}

// or describes a location by its name, if it has one.
func (n name) or(at x86.Location) string { return cmp.Or(n.Name, at.Describe()) }

func placeOf(s track.Statement) view.Place {
	return replay.Frame{Function: s.Function, File: s.File, Line: s.Line}.Place()
}

// MemoryExpression names memory in the language of a source file.
func MemoryExpression(file string, l x86.Location) string {
	scalar := map[int]string{1: "char", 2: "short", 4: "int", 8: "void*"}[l.Size]
	if scalar == "" {
		scalar, l.Size = "char", 1
	}
	switch {
	case strings.HasSuffix(file, ".rs"):
		return fmt.Sprintf("*(%#x as *mut u%d)", l.Start, 8*l.Size)
	case analysis.IsGo(file):
		return fmt.Sprintf("{uint%d}%#x", 8*l.Size, l.Start) // gdb cannot parse Go's own cast to a pointer
	}
	return fmt.Sprintf("*(%s*)%#x", scalar, l.Start)
}

// spell shows some bytes as a value.
func spell(raw []byte, as sort) string {
	number, isText := analysis.LittleEndian(raw), !strings.ContainsFunc(string(raw), func(c rune) bool { return !unicode.IsPrint(c) && c != 0 })
	switch size := len(raw); {
	case size == 0:
		return "unknown"
	case size&(size-1) != 0 || size > 8:
		if text, _, _ := strings.Cut(string(raw), "\x00"); isText && text != "" {
			return strconv.Quote(text)
		}
		return fmt.Sprintf("bytes %x", raw)
	case as == floating && size == 4:
		return fmt.Sprint(math.Float32frombits(uint32(number)))
	case as == floating && size == 8:
		return fmt.Sprint(math.Float64frombits(number))
	case size == 1 && (as == character || as == "") && number >= ' ' && number <= '~':
		return fmt.Sprintf("%q", rune(number))
	case as == pointer || (as == "" && size == 8 && number>>32 != 0 && analysis.IsPlausible(number)):
		return view.Hex(number)
	case as == unsigned:
		return fmt.Sprint(number)
	}
	return fmt.Sprint(analysis.SignExtend(number, uint64(8*len(raw))))
}

// contents returns the value of an item where the replay stands, unless it is known already.
func (l *leg) contents(use track.Use) ([]byte, error) {
	if use.Value != nil || (use.Kind == x86.Vector && (use.Start != 0 || use.Register > 15)) || use.Kind == x86.Flags || use.Reader == nil {
		return use.Value, nil
	}
	return l.r.Contents(use.Location, use.Reader.Machine)
}
