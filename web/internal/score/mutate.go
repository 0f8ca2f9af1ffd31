// Package score plants one-line faults in real code, and measures how often following the service's own
// suggestions leads from the wrong text to the changed line.
package score

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"regexp"
	"strings"
)

// Kind is a way to change a line.
type Kind string

// The kinds.
const (
	Comparison Kind = "comparison"
	OffByOne   Kind = "off-by-one"
	Dropped    Kind = "dropped"
	Narrowed   Kind = "narrowed"
)

// Kinds lists them.
var Kinds = []Kind{Comparison, OffByOne, Dropped, Narrowed}

// FirstFreshSeed divides the seeds. Those below it change one half of the lines and are for tuning.
// The rest change only the other half.
const FirstFreshSeed = 1000

// Change replaces one line.
type Change struct {
	Kind     Kind
	File     string // under its subject's folder
	Line     int
	Old, New string
	Blamed   int // the line that counts as a hit: Line, or the statement before a dropped one
}

func (c Change) String() string {
	return fmt.Sprintf("%s:%d %s: %q to %q", c.File, c.Line, c.Kind, strings.TrimSpace(c.Old), strings.TrimSpace(c.New))
}

func (c Change) applyTo(source string) string {
	lines := strings.Split(source, "\n")
	lines[c.Line-1] = c.New
	return strings.Join(lines, "\n")
}

// A rule rewrites the first match in a line. What then fails to compile is passed over later.
type rule struct {
	kind        Kind
	pattern     *regexp.Regexp
	replacement string
}

func rewrite(kind Kind, pattern, replacement string) rule {
	return rule{kind, regexp.MustCompile(pattern), replacement}
}

func comparison(old, replacement string) rule {
	return rewrite(Comparison, `([\w\])] ?)`+old+`( ?[\w(*]| -)`, "${1}"+replacement+"${2}")
}

var sharedRules = []rule{
	comparison("<", "<="), comparison("<=", "<"), comparison(">", ">="), comparison(">=", ">"), comparison("==", "!="), comparison("!=", "=="),
	rewrite(OffByOne, `([\w\])]) ?[+-] ?1\b([^.]|$)`, "${1}${2}"),
	rewrite(OffByOne, `([\w\]] ?:?= ?)0(;|$)`, "${1}1${2}"),
	rewrite(OffByOne, `^(\s*(?:return |[\w.>\[\]-]+ [:+-]?= )[^;{,]*[+*/%-] ?[\w)\]]+)(;?)$`, "${1} + 1${2}"),
}

// language is what differs between C and Go.
type language struct {
	rules     []rule
	statement *regexp.Regexp // a whole one on a line, that declares nothing
	before    *regexp.Regexp // a line with code that a statement can follow
}

var (
	cLanguage = language{
		rules: append([]rule{
			rewrite(Narrowed, `^(\s*)(?:int|u32|i64|u64|sqlite3?_u?int64|double)( \w+ = .*[a-z].*;)`, "${1}signed char${2}"),
			rewrite(Narrowed, `\((?:int|u32|i64|u64|sqlite3?_u?int64|double)\)`, "(signed char)"),
		}, sharedRules...),
		statement: regexp.MustCompile(`^\s*[\w*.>\[\]-]+( ?[+|&*-]?= .*|\+\+|--|\(.*\));$`),
		before:    regexp.MustCompile(`^\s*([\w*.>\[\]-]+( ?[+|&*-]?= .*|\+\+|--|\(.*\));|(if|for|while) ?\(.*\) ?\{)$`),
	}
	goLanguage = language{
		rules: append([]rule{
			rewrite(Narrowed, `\b(int|uint|int32|uint32|int64|uint64|rune)\(([^()]+)\)`, "${1}(int8(${2}))"),
			rewrite(Narrowed, `\blen\(([^()]+)\)`, "int(int8(len(${1})))"),
		}, sharedRules...),
		statement: regexp.MustCompile(`^\t+[\w*.\[\]]+( [+|&*-]?= .*[^{(,]|\+\+|--|\(.*\))$`),
		before:    regexp.MustCompile(`^\t+([\w*.\[\], ]+( [:+|&*-]?= .*[^{(,]|\+\+|--|\(.*\))|(if|for) .* \{)$`),
	}

	commentStart = regexp.MustCompile(`\s*(//|/\*|^\s*\*\*|^\s*\*/).*`)
)

// changes lists every change to the lines that run, in the half of the lines that the seed may change.
func (l language) changes(file, source string, seed uint64, runs func(line int) bool) (changes []Change) {
	previous, previousCode := 0, ""
	for i, old := range strings.Split(source, "\n") {
		code := commentStart.ReplaceAllString(old, "")
		if strings.TrimSpace(code) == "" {
			continue
		}
		if line := i + 1; runs(line) && isFresh(code) == (seed >= FirstFreshSeed) {
			for _, r := range l.rules {
				if at := r.pattern.FindStringSubmatchIndex(code); at != nil {
					changed := old[:at[0]] + string(r.pattern.ExpandString(nil, r.replacement, code, at)) + old[at[1]:]
					changes = append(changes, Change{r.kind, file, line, old, changed, line})
				}
			}
			if l.statement.MatchString(code) && l.before.MatchString(previousCode) && runs(previous) {
				changes = append(changes, Change{Dropped, file, line, old, old[len(code):], previous})
			}
		}
		previous, previousCode = i+1, code
	}
	return changes
}

// isFresh goes by a line's text, so that its twins elsewhere are in the same half.
func isFresh(code string) bool {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(strings.TrimSpace(code)))
	return hash.Sum32()>>16&1 == 1
}

// shuffledByKind puts each kind's changes in the seed's order.
func shuffledByKind(changes []Change, seed uint64) map[Kind][]Change {
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(changes), func(i, j int) { changes[i], changes[j] = changes[j], changes[i] })
	byKind := map[Kind][]Change{}
	for _, change := range changes {
		byKind[change.Kind] = append(byKind[change.Kind], change)
	}
	return byKind
}
