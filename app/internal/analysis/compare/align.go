package compare

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sergi/go-diff/diffmatchpatch"
)

// This file pairs the lines of two builds.

// leastLikeness is the share of their lines that two files of different names must have in common to be versions of one.
const leastLikeness = 0.5

// texts returns the lines of a source file, or nil if it cannot be found.
type texts func(file string) []string

// counterparts gives, for a line of one run, the same line in the other's source.
type counterparts map[string]version

// version is another build's copy of a file.
type version struct {
	file    string
	numbers []int // by line, from 1; 0 for one that it lacks. Nil if the text is the same.
}

// of returns false for a line that the other source lacks, or whose file the other run never came to.
func (c counterparts) of(l line) (line, bool) {
	v, ok := c[l.file]
	switch {
	case !ok || v.numbers == nil:
		return line{v.file, l.number}, ok
	case l.number >= len(v.numbers):
		return line{}, false
	}
	return line{v.file, v.numbers[l.number]}, v.numbers[l.number] != 0
}

// changed reports whether the other run's copy of the file lacks a line.
func (c counterparts) changed(l line) bool {
	_, paired := c[l.file]
	_, same := c.of(l)
	return paired && !same
}

// align pairs the files that two runs ran, and their lines. unread lists the files that were taken to be the same unseen.
func align(a, b *coverage, textA, textB texts) (toB, toA counterparts, unread []string) {
	toB, toA = counterparts{}, counterparts{}
	for _, pair := range likelyPairs(a, b) {
		if toB[pair.a].file != "" || toA[pair.b].file != "" {
			continue
		}
		linesA, linesB := textA(pair.a), textB(pair.b)
		if !slices.Equal(linesA, linesB) {
			linesA, linesB = trimmed(linesA), trimmed(linesB)
		}
		forth, back := version{file: pair.b}, version{file: pair.a}
		switch missing := linesA == nil || linesB == nil; {
		case missing && path.Base(pair.a) != path.Base(pair.b):
			continue
		case missing:
			unread = append(unread, pair.a)
		case slices.Equal(linesA, linesB):
		case likeness(linesA, linesB) < leastLikeness:
			continue
		default:
			forth.numbers, back.numbers = matchLines(linesA, linesB)
		}
		toB[pair.a], toA[pair.b] = forth, back
	}
	return toB, toA, unread
}

type filePair struct {
	a, b      string
	ending    int // how many parts their paths end in alike
	functions int // how many of one name ran in both
}

// likelyPairs lists the files that have a name or a function in common, the likeliest first.
func likelyPairs(a, b *coverage) []filePair {
	type key struct{ a, b string }
	shared, holders, byName := map[key]int{}, map[string][]string{}, map[string][]string{}
	for f := range b.functions {
		holders[f.Name] = append(holders[f.Name], f.File)
	}
	for _, file := range b.files() {
		byName[path.Base(file)] = append(byName[path.Base(file)], file)
	}
	for _, file := range a.files() {
		for _, other := range byName[path.Base(file)] {
			shared[key{file, other}] = 0
		}
	}
	for f := range a.functions {
		for _, other := range holders[f.Name] {
			shared[key{f.File, other}]++
		}
	}
	var pairs []filePair
	for k, functions := range shared {
		pairs = append(pairs, filePair{k.a, k.b, commonEnding(k.a, k.b), functions})
	}
	slices.SortFunc(pairs, func(x, y filePair) int {
		return cmp.Or(cmp.Compare(y.ending, x.ending), cmp.Compare(y.functions, x.functions), cmp.Compare(x.a, y.a), cmp.Compare(x.b, y.b))
	})
	return pairs
}

func (c *coverage) files() []string {
	files := map[string]bool{}
	for l := range c.lines {
		files[l.file] = true
	}
	return slices.Sorted(maps.Keys(files))
}

func commonEnding(a, b string) (parts int) {
	for a != "/" && a != "." && path.Base(a) == path.Base(b) {
		a, b, parts = path.Dir(a), path.Dir(b), parts+1
	}
	return parts
}

// trimmed makes lines that differ only in their spacing or their ending equal.
func trimmed(lines []string) (plain []string) {
	for _, text := range lines {
		plain = append(plain, strings.Join(strings.Fields(text), " "))
	}
	return plain
}

// likeness is the share of the shorter file's telling lines that the other has too.
func likeness(a, b []string) float64 {
	telling := func(lines []string) map[string]bool {
		set := map[string]bool{}
		for _, text := range lines {
			if !isPunctuation(text) && !strings.HasPrefix(text, "#include") {
				set[text] = true
			}
		}
		return set
	}
	inA, inB, common := telling(a), telling(b), 0
	for text := range inA {
		if inB[text] {
			common++
		}
	}
	return float64(common) / float64(max(1, min(len(inA), len(inB))))
}

// isPunctuation reports whether a line has only brackets and the like.
func isPunctuation(text string) bool { return strings.Trim(text, "{}();, \t\r\n") == "" }

func matchLines(a, b []string) (toB, toA []int) {
	differ := diffmatchpatch.New()
	differ.DiffTimeout = 0 // an answer must not depend on a timer
	runesA, runesB, _ := differ.DiffLinesToRunes(strings.Join(a, "\n")+"\n", strings.Join(b, "\n")+"\n")
	toB, toA = make([]int, len(a)+1), make([]int, len(b)+1)
	i, j := 0, 0
	for _, edit := range differ.DiffMainRunes(runesA, runesB, false) {
		for range edit.Text { // a rune for each line
			switch edit.Type {
			case diffmatchpatch.DiffDelete:
				i++
			case diffmatchpatch.DiffInsert:
				j++
			case diffmatchpatch.DiffEqual:
				i, j = i+1, j+1
				toB[i], toA[j] = j, i
			}
		}
	}
	return toB, toA
}
