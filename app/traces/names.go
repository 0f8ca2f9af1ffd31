package traces

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/rrscope/rrscope/app/fault"
)

const maxNameSize = 200

// sameName compares names as people do: not by case, nor by how an accent is encoded.
func sameName(a, b string) bool { return strings.EqualFold(norm.NFC.String(a), norm.NFC.String(b)) }

func badInName(r rune) bool { return r == '/' || r == utf8.RuneError || unicode.IsControl(r) }

func checkName(name string) error {
	if meansLatest(name) || len(name) > maxNameSize || strings.ContainsFunc(name, badInName) || strings.ContainsAny(name[:1], ".~") {
		return fault.New(fault.Invalid, "A trace cannot be named %.80q.", name).
			Then("Use at most %d bytes, no slash or control character, no leading . or ~, and not \"latest\".", maxNameSize)
	}
	return nil
}

// stemOf makes the start of a default name from a program's path.
func stemOf(program string) string {
	stem := strings.Map(func(r rune) rune {
		if badInName(r) {
			return '_'
		}
		return r
	}, fmt.Sprintf("%.40s", filepath.Base(program)))
	if stem = strings.TrimLeft(norm.NFC.String(stem), ".~ "); stem == "" {
		return "trace"
	}
	return stem
}

func (l *Library) takenNames() (names []string) {
	for name := range l.pending {
		names = append(names, name)
	}
	for _, folder := range []string{l.dir, l.cfg.HostTraces} {
		children, _ := os.ReadDir(folder) // the host may have no trace folder
		for _, child := range children {
			names = append(names, child.Name())
		}
	}
	return names
}

func nextName(stem string, taken []string) string {
	next := 0
	for _, name := range taken {
		if dash := strings.LastIndex(name, "-"); dash > 0 && sameName(name[:dash], stem) {
			if number, err := strconv.ParseUint(name[dash+1:], 10, 31); err == nil {
				next = max(next, int(number)+1)
			}
		}
	}
	return fmt.Sprintf("%s-%d", stem, next)
}
