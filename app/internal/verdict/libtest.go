package verdict

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	libtestBanner  = regexp.MustCompile(`^running \d+ tests?$`)
	libtestResult  = regexp.MustCompile(`^test (.+?)(?: - should panic(?: with .*?)?| - compile(?: fail)?)? \.\.\. ?(.*)$`)
	libtestQuiet   = regexp.MustCompile(`^(\S+) --- FAILED$`)
	libtestSection = regexp.MustCompile(`^---- (.+) stdout ----$`)
	libtestPassed  = regexp.MustCompile(`^(ignored|bench:)|(^|\W)ok( <.*>)?$`)
	noPanicPlace   = regexp.MustCompile(` at (.+):(\d+):\d+$`)
	rustSides      = regexp.MustCompile("(?s)`\\(?left (==|!=) right\\)?`.*?\n  left: `?(.*?)(?:`,)?\n right: `?(.*?)(?:`.*)?$")
	// A panic that only passes on another thread's.
	rustAftermath = regexp.MustCompile(`Any \{ \.\. \}|PoisonError|a scoped thread panicked|JoinError::Panic`)
)

// libtest reads Rust's test harness. That prints what a failed test wrote at the end, unless told --nocapture.
type libtest struct {
	roll
	current  string // the test whose line has begun, when they run one at a time
	section  string // the test whose captured output is being printed
	listing  bool   // the names of the failed tests are being listed
	panics   map[string][]*panicked
	stray    []*panicked // with --nocapture, those of threads that tests started
	open     *panicked
	errors   map[string]string
	lastErr  string
	finished bool
}

// panicked is the report of one panic.
type panicked struct {
	Remark
	thread string
	tid    int
	detail []string
}

func (l *libtest) hear(line Line) {
	text := line.Text
	if match(libtestBanner, "running ", text) != nil {
		l.seen, l.finished, l.panics, l.errors = true, false, map[string][]*panicked{}, map[string]string{}
	}
	if !l.seen || l.finished {
		return
	}
	result := match(libtestResult, " ...", text)
	if result != nil && l.section == "" {
		l.open, l.current, text = nil, result[1], result[2]
	}
	if l.hearPanic(text) {
		return
	}
	section, quiet := match(libtestSection, " stdout ----", text), match(libtestQuiet, " --- FAILED", text)
	switch {
	case section != nil:
		l.section, l.listing = section[1], false
	case text == "failures:" || text == "successes:":
		l.section, l.listing, l.current = "", text == "failures:", ""
	case strings.HasPrefix(text, "test result: "):
		l.describe()
	case l.listing && indentOf(text) == 4:
		l.fail(text[4:], line)
	case quiet != nil:
		l.fail(quiet[1], line)
	case strings.HasPrefix(text, "Error: "), strings.HasPrefix(text, "note: test did not panic"), strings.HasPrefix(text, "note: panic did not"):
		if l.lastErr = text; l.section != "" && len(l.errors) < maxTests {
			l.errors[l.section] = text
		}
	case l.current == "":
	case strings.HasSuffix(text, "FAILED"), strings.HasPrefix(text, "FAILED"):
		l.fail(l.current, line)
	case libtestPassed.MatchString(text):
		delete(l.panics, l.current)
		l.current, l.stray, l.lastErr = "", nil, ""
	}
}

// hearPanic reports whether the text is part of the report of a panic.
func (l *libtest) hearPanic(text string) bool {
	if found := match(rustPanic, " panicked at ", text); found != nil {
		l.open = &panicked{Remark: remarkAt(found[4], found[5]), thread: found[1]}
		if l.open.tid, _ = strconv.Atoi(found[2]); found[3] != "" {
			l.open.detail = []string{found[3]}
		}
		if owner := cmp.Or(l.section, found[1]); l.section == "" && !strings.Contains(owner, "::") && len(l.stray) < maxDetail {
			l.stray = append(l.stray, l.open)
		} else if len(l.panics) < maxTests && len(l.panics[owner]) < maxDetail {
			l.panics[owner] = append(l.panics[owner], l.open)
		}
		return true
	}
	if text == "" || text == "stack backtrace:" || text == "ok" || text == "FAILED" || strings.HasPrefix(text, "note: ") || libtestSection.MatchString(text) {
		l.open = nil
	}
	if l.open != nil {
		l.open.detail = addDetail(l.open.detail, text)
	}
	return l.open != nil
}

func (l *libtest) fail(name string, line Line) {
	if l.byName[name] == nil && !l.listing {
		l.panics[name], l.errors[name] = append(l.stray, l.panics[name]...), l.lastErr
	}
	l.add(&Test{Name: name, Framework: Libtest, At: line.Done})
	l.current, l.stray, l.lastErr = "", nil, ""
}

// describe gives each failed test the panic or the error that ended it.
func (l *libtest) describe() {
	l.finished, l.current, l.section, l.listing = true, "", "", false
	for _, test := range l.tests {
		if test.Message != "" {
			continue
		}
		note, fatal := l.errors[test.Name], fatalPanic(test.Name, l.panics[test.Name])
		if fatal == nil || strings.HasPrefix(note, "note: test did not") {
			test.Manner, test.Message = Returned, oneLine([]string{strings.TrimPrefix(noPanicPlace.ReplaceAllString(note, ""), "note: ")})
			if at := noPanicPlace.FindStringSubmatch(note); at != nil {
				test.File, test.Line = at[1], remarkAt(at[1], at[2]).Line
			}
			continue
		}
		test.Remark, test.Tid = fatal.Remark, fatal.tid
		if test.Message = oneLine(fatal.detail); strings.HasPrefix(note, "note: panic did not") {
			test.Message = "its panic lacked the expected text: " + test.Message
		} else if sides := rustSides.FindStringSubmatch(strings.Join(fatal.detail, "\n")); sides != nil {
			test.Compared = &Comparison{Left: Operand{Value: sides[2]}, Right: Operand{Value: sides[3]}, Relation: strings.TrimPrefix(sides[1], "==")}
		}
	}
}

// fatalPanic returns the last panic of a test's own thread, or the other thread's that it passed on. The test caught any earlier ones.
func fatalPanic(name string, panics []*panicked) *panicked {
	for i, p := range slices.Backward(panics) {
		if p.thread != name && p.thread != "main" {
			continue
		}
		if i > 0 && rustAftermath.MatchString(oneLine(p.detail)) {
			return panics[max(0, slices.IndexFunc(panics, func(other *panicked) bool { return other.thread != p.thread }))]
		}
		return p
	}
	if len(panics) > 0 { // resume_unwind prints nothing
		return panics[0]
	}
	return nil
}

func (l *libtest) running() *Test {
	if l.current == "" {
		return nil
	}
	return &Test{Name: l.current, Framework: Libtest}
}

func (l *libtest) failed() []*Test {
	if !l.finished { // it crashed before it could print what it had captured
		for _, test := range l.tests {
			if len(l.panics[test.Name]) == 0 && l.errors[test.Name] == "" && test.Message == "" {
				test.Message = "the program ended before it printed why"
			}
		}
		l.describe()
	}
	return l.tests
}
