package analysis

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/replay"
)

const maxMentions = 40

// Mention is something that a line of source names, with its value.
type Mention struct {
	replay.Value
	Expression    string
	before, After string // the rest of the line on each side
}

var (
	CommentsAndLiterals = regexp.MustCompile(`//.*|/\*.*?\*/|"(\\.|[^"\\])*"|'(\\.|[^'\\])'`)
	identifier          = regexp.MustCompile(`[A-Za-z_]\w*(::[A-Za-z_]\w*)*`)
	takesAddress        = regexp.MustCompile(`[(,=] ?&$`)
	// A member or a subscript that is free of side effects.
	selector = regexp.MustCompile(`^((\.|->)[A-Za-z_]\w*|\[[\w.]+(->\w+)*( ?[-+*%] ?\w+)?\])`)
)

// Mentioned returns every variable, member and element that a line might name, each before those built on it.
func Mentioned(line string) (all []Mention) {
	line = CommentsAndLiterals.ReplaceAllString(line, "0")
	for _, span := range identifier.FindAllStringIndex(line, -1) {
		start, end := span[0], span[1]
		before := line[:start]
		if strings.HasSuffix(before, ".") || strings.HasSuffix(before, "->") || (start > 0 && '0' <= line[start-1] && line[start-1] <= '9') {
			continue
		}
		for size := 1; size > 0 && !strings.HasPrefix(line[end:], "("); end += size {
			all = append(all, Mention{Expression: line[start:end], before: strings.TrimSpace(before), After: strings.TrimSpace(line[end:])})
			size = len(selector.FindString(line[end:]))
		}
	}
	return all[:min(len(all), maxMentions)]
}

// Mentions returns those of a frame's line that are stored somewhere, or optimised out. It leaves that frame selected.
func (r *Probe) Mentions(frame replay.Frame) ([]Mention, error) {
	return r.MentionsIn(r.Sources.Site(frame.Place()).Source, frame.Level)
}

// MentionsIn is mentions for any text, in the frame at a level.
func (r *Probe) MentionsIn(text string, level int) (found []Mention, err error) {
	if _, err := r.Select(r.Ctx, replay.Selection{Tid: r.Stop().Tid, Level: level}); err != nil {
		return nil, err
	}
	candidates := Mentioned(text)
	var expressions []string
	for _, candidate := range candidates {
		expressions = append(expressions, candidate.Expression)
	}
	values, err := r.LocateEach(r.Ctx, expressions)
	for i, value := range values {
		if value == nil || (value.Address == 0 && value.Register == "" && !value.OptimizedOut) {
			continue
		}
		m := candidates[i]
		m.Value = *value
		// Of several mentions of one thing, as in n = n->next, the one that can go wrong is kept.
		if at := slices.IndexFunc(found, func(old Mention) bool { return old.Expression == m.Expression }); at < 0 {
			found = append(found, m)
		} else if found[at].Assigned() || m.Dereferenced() || m.Divides() || m.Subscripts() {
			found[at] = m
		}
	}
	return found, err
}

func (m Mention) Dereferenced() bool {
	return strings.HasPrefix(m.After, "->") || strings.HasPrefix(m.After, "[") || strings.HasSuffix(m.before, "*") ||
		(m.Pointer && strings.HasPrefix(m.After, "."))
}

func (m Mention) Divides() bool {
	before := strings.TrimRight(m.before, "(= ")
	return strings.HasSuffix(before, "/") || strings.HasSuffix(before, "%")
}

// Assigned reports whether the line only writes it.
func (m Mention) Assigned() bool {
	return (strings.HasPrefix(m.After, "=") && !strings.HasPrefix(m.After, "==")) || strings.HasPrefix(m.After, ":=")
}

func (m Mention) AddressTaken() bool { return takesAddress.MatchString(m.before) }

func (m Mention) Subscripts() bool {
	return strings.Count(m.before, "[") > strings.Count(m.before, "]")
}

// HasMember reports whether the line goes on to a member of it, rather than to a method.
func (m Mention) HasMember() bool {
	member := selector.FindString(m.After)
	return strings.HasPrefix(member, ".") && !strings.HasPrefix(m.After[len(member):], "(")
}
