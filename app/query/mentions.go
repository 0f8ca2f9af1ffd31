package query

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/replay"
)

const maxMentions = 40

// mention is something that a line of source names, with its value.
type mention struct {
	replay.Value
	expression    string
	before, after string // the rest of the line on each side
}

var (
	commentsAndLiterals = regexp.MustCompile(`//.*|/\*.*?\*/|"(\\.|[^"\\])*"|'(\\.|[^'\\])'`)
	identifier          = regexp.MustCompile(`[A-Za-z_]\w*(::[A-Za-z_]\w*)*`)
	takesAddress        = regexp.MustCompile(`[(,=] ?&$`)
	// A member or a subscript that is free of side effects.
	selector = regexp.MustCompile(`^((\.|->)[A-Za-z_]\w*|\[[\w.]+(->\w+)*( ?[-+*%] ?\w+)?\])`)
)

// mentioned returns every variable, member and element that a line might name, each before those built on it.
func mentioned(line string) (all []mention) {
	line = commentsAndLiterals.ReplaceAllString(line, "0")
	for _, span := range identifier.FindAllStringIndex(line, -1) {
		start, end := span[0], span[1]
		before := line[:start]
		if strings.HasSuffix(before, ".") || strings.HasSuffix(before, "->") || (start > 0 && '0' <= line[start-1] && line[start-1] <= '9') {
			continue
		}
		for size := 1; size > 0 && !strings.HasPrefix(line[end:], "("); end += size {
			all = append(all, mention{expression: line[start:end], before: strings.TrimSpace(before), after: strings.TrimSpace(line[end:])})
			size = len(selector.FindString(line[end:]))
		}
	}
	return all[:min(len(all), maxMentions)]
}

// mentions returns those of a frame's line that are stored somewhere, or optimised out. It leaves that frame selected.
func (r *probe) mentions(frame replay.Frame) ([]mention, error) {
	return r.mentionsIn(r.sources.Site(frame.Place()).Source, frame.Level)
}

// mentionsIn is mentions for any text, in the frame at a level.
func (r *probe) mentionsIn(text string, level int) (found []mention, err error) {
	if _, err := r.Select(r.ctx, replay.Selection{Tid: r.Stop().Tid, Level: level}); err != nil {
		return nil, err
	}
	candidates := mentioned(text)
	var expressions []string
	for _, candidate := range candidates {
		expressions = append(expressions, candidate.expression)
	}
	values, err := r.LocateEach(r.ctx, expressions)
	for i, value := range values {
		if value == nil || (value.Address == 0 && value.Register == "" && !value.OptimizedOut) {
			continue
		}
		m := candidates[i]
		m.Value = *value
		// Of several mentions of one thing, as in n = n->next, the one that can go wrong is kept.
		if at := slices.IndexFunc(found, func(old mention) bool { return old.expression == m.expression }); at < 0 {
			found = append(found, m)
		} else if found[at].assigned() || m.dereferenced() || m.divides() || m.subscripts() {
			found[at] = m
		}
	}
	return found, err
}

func (m mention) dereferenced() bool {
	return strings.HasPrefix(m.after, "->") || strings.HasPrefix(m.after, "[") || strings.HasSuffix(m.before, "*") ||
		(m.Pointer && strings.HasPrefix(m.after, "."))
}

func (m mention) divides() bool {
	before := strings.TrimRight(m.before, "(= ")
	return strings.HasSuffix(before, "/") || strings.HasSuffix(before, "%")
}

// assigned reports whether the line only writes it.
func (m mention) assigned() bool {
	return (strings.HasPrefix(m.after, "=") && !strings.HasPrefix(m.after, "==")) || strings.HasPrefix(m.after, ":=")
}

func (m mention) addressTaken() bool { return takesAddress.MatchString(m.before) }

func (m mention) subscripts() bool {
	return strings.Count(m.before, "[") > strings.Count(m.before, "]")
}

// hasMember reports whether the line goes on to a member of it, rather than to a method.
func (m mention) hasMember() bool {
	member := selector.FindString(m.after)
	return strings.HasPrefix(member, ".") && !strings.HasPrefix(m.after[len(member):], "(")
}
