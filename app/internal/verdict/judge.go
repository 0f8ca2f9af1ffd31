package verdict

import (
	"regexp"
	"strings"

	"github.com/rrscope/rrscope/app/view"
)

const (
	lastLines  = 12
	maxLine    = 300
	maxMessage = 600
	maxTests   = 1000
	// maxDetail is how many lines of one failure's message are kept.
	maxDetail = 40
	// maxSpeakers bounds the memory for a trace that claims a great many processes.
	maxSpeakers = 100_000
)

// reader understands the output of one framework.
type reader interface {
	hear(line Line)
	// recognised reports whether the output was that framework's.
	recognised() bool
	// running returns the test that has begun and not ended, or nil.
	running() *Test
	// failed returns the tests that failed. It is called once, at the end.
	failed() []*Test
}

// transcript is what one process printed.
type transcript struct {
	readers   []reader
	announced announcements
	complaint complaint
	reportIn  *Test // the test that was running at the announcement
	ownReport bool  // it came by stderr, and so is no mere text that a tool such as cat copied
}

// Judge hears the output of a run, and then gives its verdict.
type Judge struct {
	run    Run
	byPid  map[int][]int
	heard  map[int]*transcript
	output []string
}

// NewJudge returns a judge of a run, which must have a process.
func NewJudge(run Run) *Judge {
	j := &Judge{run: run, byPid: map[int][]int{}, heard: map[int]*transcript{}}
	for i, p := range run.Processes {
		j.byPid[p.Pid] = append(j.byPid[p.Pid], i)
	}
	return j
}

// Hear takes the next line of output.
func (j *Judge) Hear(line Line) {
	line.Text = plain(line.Text)
	j.output = append(j.output[max(0, len(j.output)+1-lastLines):], line.Text)
	speaker := j.find(line.Pid, line.At.Event)
	t := j.heard[speaker]
	if t == nil {
		if speaker < 0 || len(j.heard) == maxSpeakers {
			return
		}
		t = &transcript{readers: []reader{&googleTest{}, &catch2{}, &libtest{}, &goTesting{}, &pytest{}}}
		j.heard[speaker] = t
	}
	for _, r := range t.readers {
		r.hear(line)
	}
	p := j.run.Processes[speaker]
	stderr := line.Stream == "stderr" || p.MergedOutput
	if stderr {
		t.complaint.hear(line)
	}
	if (stderr || p.System) && t.announced.hear(line) {
		t.reportIn, t.ownReport = t.running(), stderr
	}
}

// find returns the process that had an id at an event, or -1.
func (j *Judge) find(pid int, event int64) int {
	found := -1
	for _, i := range j.byPid[pid] {
		if found < 0 || j.run.Processes[i].Start <= event {
			found = i
		}
	}
	return found
}

func (t *transcript) running() *Test {
	for _, r := range t.readers {
		if test := r.running(); test != nil {
			return test
		}
	}
	return nil
}

// Colours, links and other instructions to a terminal, and the marks that Go's tests add for test2json.
var escapes = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(\x07|\x1b\\)|\x1b[()][A-Z0-9]|[\x0e\x0f\x16]`)

// plain returns the text that a terminal would leave on a line.
func plain(text string) string {
	if strings.ContainsAny(text, "\x1b\x0e\x0f\x16") {
		text = escapes.ReplaceAllString(text, "")
	}
	text = strings.TrimRight(text, "\r")
	return text[strings.LastIndexByte(text, '\r')+1:]
}

// match is FindStringSubmatch behind a quick test, because nearly every line is of no interest.
func match(pattern *regexp.Regexp, hint, text string) []string {
	if !strings.Contains(text, hint) {
		return nil
	}
	return pattern.FindStringSubmatch(text)
}

// oneLine joins the lines of a message.
func oneLine(lines []string) string {
	return view.Shorten(strings.Join(strings.Fields(strings.Join(lines, " ")), " "), maxMessage)
}

func addDetail(lines []string, text string) []string {
	if len(lines) < maxDetail {
		return append(lines, text)
	}
	return lines
}

func indentOf(text string) int { return len(text) - len(strings.TrimLeft(text, " ")) }
