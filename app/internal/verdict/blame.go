package verdict

import (
	"cmp"
	"regexp"
	"slices"
	"syscall"

	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/view"
)

const maxOthers = 5

// Signals by which one process ends another on purpose. SIGPIPE ends the left side of many healthy pipelines.
var dismissals = []syscall.Signal{syscall.SIGPIPE, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGKILL}

// suspect is a process, with what is known against it.
type suspect struct {
	Process
	index     int
	parent    *suspect
	cutOff    bool
	bad       bool     // it ended badly by itself
	suite     bool     // it runs tests
	under     *suspect // the nearest ancestor that does
	report    Report
	reportIn  *Test
	complaint Line
	python    bool
	running   *Test
	failed    []*Test
}

// Verdict blames the first process to crash or to announce a failure, else one that hung, else
// the first failed test, else the process whose bad exit status the others only passed on.
func (j *Judge) Verdict() Verdict {
	all := j.suspects()
	byEnd := slices.SortedStableFunc(slices.Values(all), func(a, b *suspect) int { return cmp.Compare(a.Struck, b.Struck) })
	v := Verdict{Output: []string{}}
	for _, text := range j.output {
		v.Output = append(v.Output, view.Shorten(text, maxLine))
	}
	var hung *suspect
	if j.run.CutOff != 0 {
		hung = youngestCutOff(all, j.run.CutOff)
	}
	for _, s := range byEnd {
		v.Tests = append(v.Tests, s.testFailures(s == hung)...)
	}
	switch at := slices.IndexFunc(byEnd, func(s *suspect) bool { return s.crash() != None && !s.excused() }); {
	case at >= 0:
		v.Failure = byEnd[at].failure(byEnd[at].crash())
	case hung != nil:
		v.Failure = hung.failure(Hang)
	case len(v.Tests) > 0:
		v.Failure = v.Tests[0]
	default:
		slices.Reverse(byEnd)
		v.Failure = blameExit(all[0], byEnd)
	}
	for _, s := range all {
		if s.index != v.Process && s.bad && len(v.Others) < maxOthers && (s.under == nil || s.under.failedAround(s.Start)) {
			v.Others = append(v.Others, s.index)
		}
	}
	return j.run.Runner.apply(v)
}

func (j *Judge) suspects() []*suspect {
	all := make([]*suspect, len(j.run.Processes))
	for i, p := range j.run.Processes {
		s := &suspect{Process: p, index: i, cutOff: j.run.CutOff != 0 && p.Struck >= j.run.CutOff}
		s.bad = p.Ended && !s.cutOff && (p.Code != 0 || (p.Signal != 0 && (i == 0 || !slices.Contains(dismissals, syscall.Signal(p.Signal)))))
		if parent := j.find(p.Ppid, p.Start); 0 <= parent && parent < i {
			s.parent = all[parent]
		}
		all[i] = s
	}
	programs := slices.DeleteFunc(slices.Clone(all), func(s *suspect) bool { return !s.isProgram() })
	for i, s := range all {
		if t := j.heard[i]; t != nil {
			s.take(t, programs)
		}
	}
	for _, s := range all {
		if s.parent != nil && s.parent.suite {
			s.under = s.parent
		} else if s.parent != nil {
			s.under = s.parent.under
		}
	}
	return all
}

// isProgram reports whether a process is one of the user's that no other of theirs started.
func (s *suspect) isProgram() bool {
	return !s.System && (s.parent == nil || s.parent.System)
}

// take files what a process printed. A system tool, such as tee, ctest or go, only relays what the user's programs said.
func (s *suspect) take(t *transcript, programs []*suspect) {
	s.complaint, s.python = t.complaint.statement()
	report := t.announced.Report
	author := func(p *suspect) bool { return s.Start < p.End && (p.bad || report.Kind == Sanitizer) }
	if from := lastBegun(programs, report.At.Event, author); s.System && s.Signal == 0 && from != nil && report.Kind != "" {
		from.report, from.reportIn = report, t.reportIn
		from.report.At = moment.Moment{}
	} else if t.ownReport {
		s.report, s.reportIn = report, t.reportIn
	}
	for _, r := range t.readers {
		if _, interpreted := r.(*pytest); !r.recognised() {
			continue
		} else if !s.System || interpreted || lastBegun(programs, s.End, func(*suspect) bool { return true }) == nil {
			s.suite, s.running, s.failed = true, cmp.Or(s.running, r.running()), append(s.failed, r.failed()...)
		} else {
			s.relay(r, programs)
		}
	}
}

func (s *suspect) relay(r reader, programs []*suspect) {
	for _, p := range programs {
		p.suite = p.suite || (p.Start < s.End && !p.bad)
	}
	failing := func(p *suspect) bool { return p.bad || p.cutOff }
	for _, test := range r.failed() {
		if from := lastBegun(programs, test.At.Event, failing); from != nil {
			test.At, test.began, test.ended = moment.Moment{}, 0, 0
			from.suite, from.failed = true, append(from.failed, test)
		}
	}
	if from := lastBegun(programs, s.End, failing); from != nil && from.running == nil && r.running() != nil {
		from.suite, from.running = true, r.running()
	}
}

// lastBegun returns the youngest fitting process that had begun by an event, or nil.
func lastBegun(all []*suspect, event int64, fits func(*suspect) bool) *suspect {
	for _, s := range slices.Backward(all) {
		if s.Start <= event && fits(s) {
			return s
		}
	}
	return nil
}

// crash says how a process crashed or what it announced, or None.
func (s *suspect) crash() Kind {
	killed, said := s.bad && s.Signal != 0, s.report
	switch {
	case said.Kind == Sanitizer:
		return Sanitizer
	case said.Runtime == Rust && said.Kind == Panic && !s.suite: // a suite catches the panics of its tests
		return Panic
	case said.Runtime == Go && s.bad:
		return said.Kind
	case !killed:
		return None
	case s.Signal != int(syscall.SIGABRT):
		return Signal
	}
	return cmp.Or(said.Kind, Abort)
}

// excused reports whether it is for a test to say if the process failed: death tests and many others expect that.
func (s *suspect) excused() bool { return s.under != nil && s.report.Kind != Sanitizer }

// failedAround reports whether what made a suite fail may have been running at an event.
func (s *suspect) failedAround(event int64) bool {
	during := func(t *Test) bool { return t.began <= event && (t.ended == 0 || event <= t.ended) }
	if s.running != nil && during(s.running) {
		return s.bad || s.cutOff
	}
	return (s.bad || s.cutOff) && (slices.ContainsFunc(s.failed, during) || (len(s.failed) == 0 && s.running == nil))
}

func (s *suspect) failure(kind Kind) Failure {
	f := Failure{Kind: kind, Process: s.index, Complaint: s.complaint, Python: s.python}
	if kind == s.report.Kind {
		f.Report = s.report
	}
	if test := s.running; kind != None {
		if kind == Sanitizer {
			test = s.reportIn
		}
		if test != nil {
			f.Test = &Test{Name: test.Name, Framework: test.Framework, Manner: Unfinished, Remark: Remark{Message: f.Report.Message}}
		}
	}
	return f
}

// testFailures lists the failed tests of a process, with any that it crashed, exited or hung in.
// One that went on to exit with 0 only printed what looks like failures, as the tests of a test framework do.
func (s *suspect) testFailures(hung bool) (failures []Failure) {
	if s.excused() {
		return nil
	}
	last := s.failure(s.crash())
	if last.Kind == None && hung {
		last = s.failure(Hang)
	} else if last.Kind == None && s.bad {
		last = s.failure(Exit)
	}
	for _, test := range s.failed {
		if (s.bad || s.cutOff) && (last.Test == nil || last.Test.Name != test.Name) {
			failures = append(failures, Failure{Kind: FailedTest, Process: s.index, Test: test})
		}
	}
	if last.Test == nil {
		return failures
	}
	return append(failures, last)
}

// youngestCutOff picks, of the processes that the timeout ended, the youngest that is the user's own: its ancestors wait for it.
func youngestCutOff(all []*suspect, cutOff int64) *suspect {
	best := all[0]
	for _, s := range all {
		if s.cutOff && s.Start < cutOff && (!best.cutOff || best.System || !s.System) {
			best = s
		}
	}
	return best
}

// blameExit follows a bad exit status down from the root. That of a system tool is often
// just an answer, as grep's is. byEnd has the last process to end first.
func blameExit(root *suspect, byEnd []*suspect) Failure {
	guilty := func(s *suspect) bool { return s.bad && !s.excused() }
	blamed := root
	if !root.bad {
		at := slices.IndexFunc(byEnd, func(s *suspect) bool { return guilty(s) && !s.System })
		if at < 0 {
			return Failure{Kind: None}
		}
		blamed = byEnd[at]
	}
	for _, s := range byEnd { // a child ends before the parent that reports it
		if s.parent == blamed && guilty(s) && (blamed.System || !s.System) {
			blamed = s
		}
	}
	for _, s := range byEnd { // a wrapper such as timeout reports that it killed its child
		if blamed.System && s.parent == blamed && !s.System && s.Signal != 0 && !s.excused() {
			return s.failure(Signal)
		}
	}
	return blamed.failure(Exit)
}

var systemFile = regexp.MustCompile(`^(/usr(/local)?)?/(s?bin|lib|lib64|libexec)/|^/(usr/local/(go|cargo)|nix/store|run/rrscope/usr)/|` +
	`/(\.pyenv|\.?rustup|\.cargo/bin|pkg/tool/linux_\w+|pkg/mod/golang\.org|(ana|mini|\.)?conda\d?|miniforge\d|site-packages)/|/bin/go$`)

// IsSystemFile reports whether a program or library belongs to the system or to a toolchain.
func IsSystemFile(path string) bool { return systemFile.MatchString(path) }
