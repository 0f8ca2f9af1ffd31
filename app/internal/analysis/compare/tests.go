package compare

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/internal/verdict"
	"github.com/rrscope/rrscope/app/moment"
)

// This file divides one process into its tests.

var errNoPassingTest = errors.New("no test passed")

// hooks are the functions that a framework calls when a test starts, and when it fails.
type hooks struct {
	starts, fails []string
	threaded      bool // each test has a thread, and they may run side by side
}

var testHooks = map[verdict.Framework]hooks{
	verdict.GoogleTest: {starts: []string{"testing::Test::Run"}, fails: []string{"testing::UnitTest::AddTestPartResult"}},
	verdict.Catch2: {
		starts: []string{"Catch::TestCaseTracking::TrackerContext::startCycle", "Catch::RunContext::runCurrentTest"},
		fails:  []string{"Catch::ConsoleReporter::lazyPrint"},
	},
	verdict.GoTesting: {starts: []string{"testing.tRunner"}, fails: []string{"testing.(*common).Fail", "runtime.gopanic"}},
	verdict.Libtest: {
		starts: []string{"test::types::RunnableTest::run", "test::__rust_begin_short_backtrace"},
		fails:  []string{"_Unwind_RaiseException"}, threaded: true,
	},
}

func (e *examiner) hasTests() bool {
	return e.located.Test != nil && testHooks[e.located.Test.Framework].starts != nil
}

// test is one test, or one subtest or section of it. It lasts until the next begins.
type test struct {
	span
	failed bool
}

// tests returns those of the process, in order. The replay must stand where its libraries are loaded.
func (s *side) tests(h hooks, failed []timeline.Site) (all []*test, err error) {
	var q timeline.Query
	starts := 0
	for i, name := range slices.Concat(h.starts, h.fails) {
		traps, err := s.TrapsAt(fmt.Sprintf("'%s'", name))
		if err != nil {
			return nil, err
		}
		if q.Sites = append(q.Sites, timeline.SitesOf(traps)...); i < len(h.starts) {
			starts = len(q.Sites)
		}
	}
	q.Sites = append(q.Sites, failed...)
	err = s.Forward(q, func(hit *timeline.Record) error {
		switch running := h.runningAt(all, hit.At); {
		case hit.Site >= starts && running != nil:
			running.failed = true
		case hit.Site >= starts || (h.threaded && running != nil):
		case running != nil:
			running.until = hit.At
			fallthrough
		default:
			all = append(all, &test{span: span{from: hit.At}})
		}
		return nil
	})
	return all, err
}

func (h hooks) runningAt(tests []*test, at moment.Moment) *test {
	for _, t := range slices.Backward(tests) {
		if t.from.Before(at) && (!h.threaded || t.from.Tid == at.Tid) {
			return t
		}
	}
	return nil
}

// divide gives one side the failed test, and the other those that passed.
func (e *examiner) divide(pieces []piece) error {
	h := testHooks[e.located.Test.Framework]
	tests, err := e.failing.tests(h, e.failedFunctions(pieces))
	if err != nil {
		return err
	}
	failed := h.runningAt(tests, e.at)
	if failed == nil {
		return errNoPassingTest
	}
	passed := slices.DeleteFunc(tests, func(t *test) bool { return t == failed || t.failed })
	e.failing.scope, e.passing.scope = h.scopeOf([]*test{failed}), h.scopeOf(passed)
	e.Failing.Part, e.Passing.Part = e.located.Test.Title(), "the tests that passed"
	if h.threaded && len(e.failing.target.Process.Threads) > len(tests)+1 {
		e.note("What ran in threads that the tests started is left out.")
	}
	return e.noteParallel()
}

// failedFunctions returns the entries of those that have the names of failed tests. A Rust test can fail with no panic.
func (e *examiner) failedFunctions(pieces []piece) (sites []timeline.Site) {
	for _, p := range pieces {
		if p.Start != p.function.Entry {
			continue
		}
		if _, name, _ := strings.Cut(p.function.Name, "::"); slices.Contains(e.located.FailedTests, name) {
			sites = append(sites, timeline.Site{Address: p.Start})
		}
	}
	return sites
}

// noteParallel warns of Go tests that take turns, whose lines go to whichever began last.
func (e *examiner) noteParallel() error {
	const parallel = "testing.(*T).Parallel"
	found, err := e.failing.Functions(e.ctx, parallel)
	if err != nil || len(found) == 0 {
		return err
	}
	ran, err := e.failing.Ran([]timeline.Range{timeline.Bytes(found[parallel], 1)})
	if len(ran) > 0 {
		e.note("Some tests ran in parallel, and their lines may be mixed up. To be sure, record the failed test and a passing one apart.")
	}
	return err
}

func (h hooks) scopeOf(tests []*test) (s scope) {
	for _, t := range tests {
		if last := len(s.spans) - 1; last >= 0 && (h.threaded || s.spans[last].until == t.from) {
			s.spans[last].until = t.until
		} else {
			s.spans = append(s.spans, t.span)
		}
		if h.threaded {
			s.threads = append(s.threads, t.from.Tid)
		}
	}
	return s
}
