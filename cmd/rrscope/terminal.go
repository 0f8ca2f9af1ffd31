package main

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rrscope/rrscope/app/query"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
)

const shownValue = 160

var (
	colours  = regexp.MustCompile(`\x1b\[[0-9;]*[mK]`)
	controls = regexp.MustCompile(`[^\P{Cc}\n\t]`)
)

// printable keeps what a recorded program wrote from driving the terminal.
func printable(text string) string {
	text = colours.ReplaceAllString(strings.ReplaceAll(text, "\r\n", "\n"), "")
	return controls.ReplaceAllStringFunc(view.Printable(text), func(control string) string { return strings.Trim(strconv.QuoteToASCII(control), `"`) })
}

// terminal writes replies for a person.
type terminal struct{ io.Writer }

func (t terminal) paragraph(format string, args ...any) {
	if text := strings.TrimSpace(fmt.Sprintf(format, args...)); text != "" {
		fmt.Fprintf(t, "\n%s\n", printable(text))
	}
}

// block writes lines under a title, if there are any. Each has a margin, so that none passes for a CI runner's command.
func (t terminal) block(title string, lines []string) {
	if len(lines) > 0 {
		t.paragraph("%s\n  | %s", title, strings.ReplaceAll(strings.Join(lines, "\n"), "\n", "\n  | "))
	}
}

func linesOf[T any](items []T, show func(T) string) (lines []string) {
	for _, item := range items {
		lines = append(lines, show(item))
	}
	return lines
}

func (t terminal) recording(r traces.Recording, dashboard string) {
	if output := strings.TrimRight(r.Output, "\r\n"); output != "" && r.OutputCut {
		t.block("The end of its output:", []string{output})
	} else if output != "" {
		t.block("Output:", []string{output})
	}
	t.block("Warnings:", r.Warnings)
	t.paragraph("%s", r.Summary)
	if r.Trace != "" {
		t.paragraph("Trace: %s/traces/%s", dashboard, url.PathEscape(string(r.Trace)))
	}
	if r.PassingTrace != "" {
		t.paragraph("A run that passed: %s/traces/%s", dashboard, url.PathEscape(r.PassingTrace))
	}
}

func (t terminal) diagnosis(d query.Diagnosis, withOutput bool) {
	t.paragraph("%s %s", d.Failure, d.Heap)
	if !d.Failed {
		return
	}
	t.block(fmt.Sprintf("%s:%d", d.File, d.Line), linesOf(d.Listing, func(line view.SourceLine) string {
		mark := " "
		if line.Number == int(d.Line) {
			mark = ">"
		}
		return fmt.Sprintf("%s %4d  %s", mark, line.Number, line.Content)
	}))
	t.block("Stack:", linesOf(ownFrames(d.Stack), func(f query.StackFrame) string { return fmt.Sprintf("#%-2d %s", f.FrameNum, f.Place) }))
	t.block("Locals:", linesOf(slices.DeleteFunc(d.Locals, func(v view.Var) bool { return v.BeforeDeclaration }), assignment))
	t.block("Threads:", linesOf(d.Threads, func(w query.WaitingThread) string {
		return fmt.Sprintf("Thread %d, in %s, %s", w.ThreadID, w.Place, w.Activity())
	}))
	t.block("Goroutines:", linesOf(d.Goroutines, func(g query.WaitingGoroutine) string {
		return fmt.Sprintf("Goroutine %d, in %s: %s", g.GoroutineID, g.Place, strings.Join(strings.Fields(g.State+" "+g.WaitReason+" "+g.WaitsOn), " "))
	}))
	if len(d.Tests) > 1 {
		t.block(fmt.Sprintf("%d tests failed. `rrscope diagnose --test NAME` explains another:", len(d.Tests)+d.MoreTests),
			linesOf(d.Tests, func(test query.FailedTest) string { return test.Name + ": " + test.Message }))
	}
	t.block("Also:", d.Others)
	if caveat := cmp.Or(d.SourceWarning, d.Missing); caveat != "" {
		t.paragraph("%s", caveat)
	}
	if withOutput {
		t.block("Last output:", d.Output)
		t.block("Warnings:", d.Warnings)
	}
}

// ownFrames leaves out the frames of libraries, unless there are no others.
func ownFrames(stack []query.StackFrame) []query.StackFrame {
	if own := slices.DeleteFunc(slices.Clone(stack), func(f query.StackFrame) bool { return !f.User }); len(own) > 0 {
		return own
	}
	return stack
}

func assignment(v view.Var) string {
	return v.Name + " = " + view.Shorten(strings.Join(strings.Fields(cmp.Or(string(v.Value), v.Error)), " "), shownValue)
}

func step(site view.Site, what string) string {
	if site.Source == "" {
		return fmt.Sprintf("%s: %s", site.Place, what)
	}
	return fmt.Sprintf("%s: %s\n    %s", site.Place, what, site.Source)
}
