package diagnose

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/verdict"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/view"
)

// The suggest files choose the call that leads from a failure to its cause.

var (
	reportedHeap   = regexp.MustCompile(`(?:use-after-free on address|double-free on|not malloc\(\)-ed:) (0x[0-9a-f]+)`)
	reportedAccess = regexp.MustCompile(` on (?:unknown )?address (0x[0-9a-f]+)`)
	traceTheCall   = view.Call{Tool: "call_trace", Why: "To see the lines that this call ran before it failed, and what they changed."}
)

func originOf(expression, why string) view.Call {
	return view.Call{Tool: "value_origin", Arguments: view.Arguments{Expression: expression}, Why: why}
}

func lifeOf(expression, why string) view.Call {
	return view.Call{Tool: "allocation", Arguments: view.Arguments{Expression: expression}, Why: why}
}

func (e *examiner) suggest() error {
	user := e.frames.User()
	switch {
	case e.Kind == "none":
		e.suggestForResult()
		return nil
	case e.astray != "" || (e.failure.Test != nil && e.failure.Test.Manner == verdict.Overruled) || (!user.User && e.Kind == "exit"):
		e.Next = view.Call{Tool: "output", Why: "To read all that it printed."}
		return nil
	case e.Task != 0:
		e.Next = view.Call{Tool: "backtrace", Why: "To see how this goroutine came to be here. goroutine_select shows the others."}
		return nil
	case !user.User: // missing says whether building with -g would help
		e.Next = view.Call{Tool: "backtrace", Why: "To see the whole stack. None of it is code of your own with debug info."}
	case e.Kind == "hang":
		e.Next = view.Call{Tool: "call_trace", Why: "To see what this call did up to the cut-off. thread_select shows the other threads."}
		return nil
	default:
		e.Next = traceTheCall
	}
	err := e.suggestCause(user)
	e.suggestComplaint()
	if e.Next.Tool != traceTheCall.Tool && user.User {
		e.Alternatives = append(e.Alternatives, traceTheCall)
	}
	return err
}

// suggestForResult handles a run that did not fail. Only the caller knows what is wrong with it.
func (e *examiner) suggestForResult() {
	e.Next = view.Call{Tool: "output", Why: "To read what it printed. If some of that is wrong, give it to output_origin."}
	for _, line := range slices.Backward(e.Output) {
		if text, _ := view.Clip(strings.TrimSuffix(strings.TrimSpace(line), "..."), 100); text != "" && !strings.Contains(text, `\x`) {
			e.Alternatives = append(e.Alternatives, e.Next)
			e.Next = view.Call{
				Tool: "output_origin", Arguments: view.Arguments{Text: text},
				Why: "To find where a wrong result came from. This is the last line of output: put in its place the text that is wrong.",
			}
			return
		}
	}
}

func (e *examiner) suggestCause(user replay.Frame) error {
	mentions, err := e.Mentions(user)
	if err != nil {
		return err
	}
	message := e.failure.Report.Message
	if address := reportedAccess.FindStringSubmatch(message); address != nil && e.fault == nil {
		e.FaultAddress = address[1]
	}
	switch freed := reportedHeap.FindStringSubmatch(message); {
	case e.Kind == "test":
		return e.suggestForTest(mentions)
	case freed != nil:
		e.Next = lifeOf(freed[1], "To see where that memory was allocated and freed.")
	case (e.Kind == "abort" || (e.Kind == "signal" && e.fault != nil)) && (analysis.InMalloc(e.frames) || analysis.InFree(e.frames)):
		return e.suggestForAllocator(mentions)
	case e.fault != nil:
		return e.suggestForFault(mentions)
	case strings.Contains(message, "stack smashing"):
		return e.suggestCanary(user)
	case e.Kind != "signal" && user.User:
		err = e.suggestOperands(mentions)
	}
	if strings.Contains(message, "heap-buffer-overflow") {
		e.Alternatives = append(e.Alternatives, lifeOf(e.FaultAddress, "To see which block it overran."))
	}
	return err
}

// suggestComplaint offers the moment of the complaint, which is nearer the cause than a return that only passes a status on.
func (e *examiner) suggestComplaint() {
	if e.complainer.File == "" || e.atComplaint {
		return
	}
	call := view.Call{Tool: "goto", Arguments: view.Arguments{Moment: e.failure.Complaint.At.String()}, Why: "To see the stack and variables when it printed its complaint."}
	if e.Next.Tool == traceTheCall.Tool {
		e.Next = call
	} else {
		e.Alternatives = append(e.Alternatives, call)
	}
}

// visit runs work that moves the replay, and then comes back to the failure.
func (e *examiner) visit(work func() error) error {
	here, err := e.Here()
	if err == nil {
		err = work()
	}
	if err == nil {
		err = e.Seek(here.Moment)
	}
	if err == nil {
		_, err = e.Select(e.Ctx, e.finding.State.Selection)
	}
	return err
}
