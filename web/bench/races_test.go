package bench

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rrscope/rrscope/web/webtest"
)

var raceSources = flag.String("race-sources", "../e2e/testdata/races,testdata/hard", "folders of C and C++ programs to check beside ThreadSanitizer")

// compileOnHost builds with the compiler whose sanitizer and C library the peers run with.
func (s *service) compileOnHost(source string, flags ...string) (program string, err error) {
	program = filepath.Join(must(os.MkdirTemp(s.Config.Workspace, "build")), "program")
	command := []string{"g++", "-std=c++20"}
	if filepath.Ext(source) == ".c" {
		command = []string{"gcc"}
	}
	copied := filepath.Join(filepath.Dir(program), filepath.Base(source)) // a trace keeps only the sources that its sandbox sees
	if err := os.WriteFile(copied, must(os.ReadFile(source)), 0o644); err != nil {
		return "", err
	}
	command = slices.Concat(command, []string{"-g", "-pthread", "-iquote", filepath.Dir(source), copied, "-o", program, "-lm"}, flags)
	return program, exec.Command(command[0], command[1:]...).Run()
}

func BenchmarkRacesBesideHelgrind(b *testing.B) {
	for _, turns := range []string{"500000", "5000000"} {
		b.Run(turns, func(b *testing.B) {
			s := start(b)
			program := must(s.compileOnHost("testdata/race.c", "-DN="+turns))
			var found webtest.Reply
			took := timed(func() { found = s.call("races", args{"trace": s.recordCommand(program)}) })
			if found.Str("races.0.variable") != "st.requests" {
				b.Fatalf("the race was not found: %s", found)
			}
			fmt.Printf("%-38s rrscope %9d MB\n", "peak memory", s.peakMegabytes())
			if turns != "500000" {
				fmt.Printf("%-38s rrscope %9.1f ms\n", "record and races", ms(took))
				return
			}
			var printed []byte
			peer := timed(func() { printed, _ = exec.Command("valgrind", "--tool=helgrind", program).CombinedOutput() }) // the race may fail it
			if !strings.Contains(string(printed), "Possible data race") {
				b.Fatalf("Helgrind, from the package valgrind, did not find the race: %s", printed)
			}
			report("record and races, beside Helgrind", took, peer, peer/3)
		})
	}
}

// linePairs is races, each as its two lines of one file in order. 0 stands for a line of another file.
type linePairs map[[2]int]bool

func (p linePairs) add(a, b int) { p[[2]int{min(a, b), max(a, b)}] = true }

func (p linePairs) without(other linePairs) (rest []string) {
	for _, pair := range slices.SortedFunc(maps.Keys(p), func(a, b [2]int) int { return slices.Compare(a[:], b[:]) }) {
		if !other[pair] {
			rest = append(rest, fmt.Sprintf("%d+%d", pair[0], pair[1]))
		}
	}
	return rest
}

const (
	sanitizerRuns = 3
	programLimit  = 20 * time.Second
)

var sanitizerReport = regexp.MustCompile(`(?s)WARNING: ThreadSanitizer: (?:data race|heap-use-after-free)[^\n]*\n(.*?)\n\n(.*?)\n\n`)

// sanitize returns what ThreadSanitizer finds in a few runs. It fails for a program that does not build alone or end soon.
func (s *service) sanitize(source string) (linePairs, error) {
	program, err := s.compileOnHost(source, "-fsanitize=thread")
	if err != nil {
		return nil, err
	}
	place := regexp.MustCompile(regexp.QuoteMeta("/"+filepath.Base(source)) + `:(\d+)`)
	lineIn := func(stack string) int {
		if match := place.FindStringSubmatch(stack); match != nil {
			return must(strconv.Atoi(match[1]))
		}
		return 0
	}
	found := linePairs{}
	for range sanitizerRuns {
		ctx, cancel := context.WithTimeout(s.b.Context(), programLimit)
		run := exec.CommandContext(ctx, "setarch", "-R", program) // it cannot live with every layout of memory
		run.Dir, run.Env, run.WaitDelay = filepath.Dir(program), []string{"TSAN_OPTIONS=suppress_equal_addresses=0 atexit_sleep_ms=0"}, time.Second
		printed, _ := run.CombinedOutput() // a report fails it
		late := ctx.Err()
		if cancel(); late != nil {
			return nil, late
		}
		for _, match := range sanitizerReport.FindAllStringSubmatch(string(printed), -1) {
			found.add(lineIn(match[1]), lineIn(match[2]))
		}
	}
	return found, nil
}

func (s *service) racesOf(source string) linePairs {
	lineIn := func(access webtest.Reply) int {
		for _, frame := range access.List("stack") {
			if filepath.Base(frame.Str("file")) == filepath.Base(source) {
				return frame.Int("line")
			}
		}
		return 0
	}
	program := must(s.compileOnHost(source))
	trace := s.Call(s.b, "record", args{"command": []string{program}, "cwd": filepath.Dir(program), "timeout": programLimit.Seconds()}).Str("trace")
	defer s.Call(s.b, "trace_delete", args{"trace": trace})
	found := linePairs{}
	for cursor, more := "", true; more; more = cursor != "" {
		page := s.Call(s.b, "races", args{"trace": trace, "cursor": cursor})
		for _, race := range page.List("races") {
			found.add(lineIn(race.Get("first")), lineIn(race.Get("second")))
		}
		if cursor = page.Str("cursor"); page.Has("session_id") {
			s.Call(s.b, "session_close", args{"session_id": page.Str("session_id")})
		}
	}
	return found
}

func BenchmarkRacesBesideThreadSanitizer(b *testing.B) {
	s := start(b)
	programs, pairs := map[string]int{}, map[string]int{}
	for folder := range strings.SplitSeq(*raceSources, ",") {
		for _, source := range must(filepath.Glob(filepath.Join(folder, "*.c*"))) {
			theirs, err := s.sanitize(source)
			if err != nil {
				programs["left out"]++
				fmt.Printf("%-32s left out: %v\n", filepath.Base(source), err)
				continue
			}
			ours := s.racesOf(source)
			missed, extra := theirs.without(ours), ours.without(theirs)
			programs[[]string{"neither", "only races", "only ThreadSanitizer", "both"}[min(len(ours), 1)+2*min(len(theirs), 1)]]++
			pairs["both"] += len(theirs) - len(missed)
			pairs["only ThreadSanitizer"] += len(missed)
			pairs["only races"] += len(extra)
			fmt.Printf("%-32s both %2d   only ThreadSanitizer %v   only races %v\n", filepath.Base(source), len(theirs)-len(missed), missed, extra)
		}
	}
	fmt.Printf("Programs with a report: %v\nPairs of lines: %v\n", programs, pairs)
}
