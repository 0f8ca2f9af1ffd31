package tools

import (
	"context"
	"time"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/jobs"
	"github.com/rrscope/rrscope/app/session"
)

type continueInput struct {
	session.Ref
	Timeout int `json:"timeout,omitempty" default:"30" min:"1" max:"86400" jsonschema:"Seconds after which to interrupt it and report where it got to."`
}

type stepInput struct {
	session.Ref
	Count int `json:"count,omitempty" default:"1" min:"1" max:"1000000" jsonschema:"How many times."`
}

type interruptInput struct {
	SessionID string `json:"session_id,omitempty" jsonschema:"Stop everything that is running for this session."`
	JobID     string `json:"job_id,omitempty" jsonschema:"Or stop the one call that answered running with this id."`
}

type interruptOutput struct {
	*session.Stop
	Interrupted bool `json:"interrupted"`
}

func motionTools(s *session.Manager, running *jobs.Jobs) []Tool {
	run := func(about About, backward bool) Tool {
		return declare(about, func(ctx context.Context, in continueInput) (session.Stop, error) {
			return s.Move(ctx, in.Ref, session.Motion{Verb: session.Continue, Backward: backward, Timeout: time.Duration(in.Timeout) * time.Second})
		})
	}
	step := func(about About, verb session.Verb, backward bool) Tool {
		return declare(about, func(ctx context.Context, in stepInput) (session.Stop, error) {
			return s.Move(ctx, in.Ref, session.Motion{Verb: verb, Backward: backward, Count: in.Count})
		})
	}
	finish := func(about About, backward bool) Tool {
		return declare(about, func(ctx context.Context, in session.Ref) (session.Stop, error) {
			return s.Move(ctx, in, session.Motion{Verb: session.Finish, Backward: backward})
		})
	}
	return []Tool{
		declare(About{Name: "goto", Core: true, Description: "Move the session to exactly a moment: from any stop, query result or note of " +
			"this trace, in any thread or process. Then look around with locals, print and backtrace."}, s.Goto),
		run(About{Name: "continue", Core: true, Description: "Run forwards to the next breakpoint, watchpoint or signal, or to the end of " +
			"the process. With no breakpoints, this reaches the crash."}, false),
		run(About{Name: "reverse_continue", Core: true, Description: "Run backwards to the previous breakpoint hit or change of a watched value. " +
			"To find who wrote a value: watchpoint_set, then this. From a crash, it goes past that crash's signal."}, true),
		step(About{Name: "step", Description: "Run to the next source line, entering calls."}, session.Step, false),
		step(About{Name: "reverse_step", Description: "Go back to the previous source line, entering calls from their end."}, session.Step, true),
		step(About{Name: "next", Description: "Run to the next source line, over calls. To see a whole call at once, use call_trace."}, session.Next, false),
		step(About{Name: "reverse_next", Description: "Go back to the previous source line, over calls."}, session.Next, true),
		finish(About{Name: "finish", Description: "Run until the selected frame returns, and report its return value."}, false),
		finish(About{Name: "reverse_finish", Description: "Go back to just before the selected frame's function was called."}, true),
		step(About{Name: "stepi", Description: "Run one machine instruction, entering calls."}, session.StepInstruction, false),
		step(About{Name: "reverse_stepi", Description: "Go back one machine instruction, entering calls from their end."}, session.StepInstruction, true),
		step(About{Name: "nexti", Description: "Run one machine instruction, over calls."}, session.NextInstruction, false),
		step(About{Name: "reverse_nexti", Description: "Go back one machine instruction, over calls."}, session.NextInstruction, true),
		declare(About{Name: "run_to_event", Description: "Go, forwards or backwards, to just after an rr event: a system call, signal or " +
			"thread switch. It reports the position really reached. To return to an exact place, use goto."}, s.RunToEvent),
		declare(About{Name: "when", ReadOnly: true, Description: "Say where in the recording the session is: its event, tick and moment."}, s.When),
		declare(About{Name: "interrupt", Core: true, Description: "Stop a call that is still running. With session_id, it stops that session's " +
			"motion and queries and returns where it is. With job_id, it stops that job, and wait then gives what it had found."},
			func(ctx context.Context, in interruptInput) (interruptOutput, error) {
				return interrupt(ctx, s, running, in)
			}),
	}
}

func interrupt(ctx context.Context, s *session.Manager, running *jobs.Jobs, in interruptInput) (interruptOutput, error) {
	switch {
	case in.JobID != "":
		return interruptOutput{Interrupted: true}, running.Cancel(ctx, in.JobID)
	case in.SessionID != "":
		stop, wasBusy, err := s.Interrupt(ctx, session.Ref{SessionID: in.SessionID})
		return interruptOutput{Stop: &stop, Interrupted: wasBusy}, err
	}
	return interruptOutput{}, fault.New(fault.Invalid, "Input validation error: give session_id or job_id.")
}
