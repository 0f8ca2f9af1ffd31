package verdict

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/view"
)

// Runtime is what announced a failure.
type Runtime int

// The runtimes.
const (
	Glibc Runtime = iota + 1
	CPlusPlus
	Sanitizers
	Rust
	Go
)

// Report is what a runtime printed when it gave up.
type Report struct {
	Kind    Kind // empty if there was none
	Runtime Runtime
	Message string        // without what Kind and the place say already
	At      moment.Moment // zero if another process relayed the output
	Signal  int           // the signal that it is about, or 0
	Thread  string        // the name of a Rust thread
}

// announcement is a line with which a runtime gives up.
type announcement struct {
	kind    Kind
	hint    string
	pattern *regexp.Regexp // its first group is the message
}

func announce(kind Kind, hint, pattern string) announcement {
	return announcement{kind, hint, regexp.MustCompile(pattern)}
}

// dialect is how one runtime gives up.
type dialect struct {
	runtime       Runtime
	announcements []announcement
	// begin may add to a report from its first line, or refuse it in favour of the earlier one.
	begin func(r *Report, earlier Report, text string) bool
	// extend may add to a report from its next line, and says whether it did.
	extend func(r *Report, text string) bool
}

var dialects = []dialect{sanitizers, rustRuntime, goRuntime, cxxRuntime, glibc}

// announcements keeps the one that matters: a sanitizer's first, which causes any others, or else the last, which was fatal.
type announcements struct {
	Report
	extend func(r *Report, text string) bool
}

// hear reports whether the line began a new report.
func (a *announcements) hear(line Line) bool {
	text := strings.TrimSpace(line.Text)
	if text == "" {
		return false
	}
	extend := a.extend
	if a.extend = nil; (extend != nil && extend(&a.Report, view.Shorten(text, maxLine))) || a.Kind == Sanitizer {
		return false
	}
	for _, d := range dialects {
		for _, form := range d.announcements {
			found := match(form.pattern, form.hint, text)
			if found == nil {
				continue
			}
			report := Report{Kind: form.kind, Runtime: d.runtime, Message: view.Shorten(found[1], maxLine), At: line.At}
			if d.begin != nil && !d.begin(&report, a.Report, text) {
				return false
			}
			a.Report, a.extend = report, d.extend
			return true
		}
	}
	return false
}

// ReadReport reads a message that a runtime kept in memory.
func ReadReport(text string) Report {
	var a announcements
	for line := range strings.Lines(text) {
		a.hear(Line{Text: line})
	}
	return a.Report
}

var namedIndex = regexp.MustCompile(`the index is (\d+)|index out of range \[(-?\d+)\]|__(?:n|pos) \(which is (\d+)\)|\bindex (-?\d+) (?:is )?out of`)

// BadIndex returns the index that a message says was out of range, or "".
func BadIndex(message string) string {
	if found := namedIndex.FindStringSubmatch(message); found != nil {
		return slices.Max(found[1:])
	}
	return ""
}
